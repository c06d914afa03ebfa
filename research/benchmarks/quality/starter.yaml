# The starter voice: voice-small's Kathleen, taught further on eighteen more speakers.
extends: voice-small
data: {dev_share: 0.01}
audio: {copies: 1, letters: 0.08}
batching: {frames_per_batch: 1792, row_frames: 224}
train: {steps: 2800, learning_rate: 2.0e-3, weight_decay: 0.1, save_every: 400}
sampling: {speaker: synthetic-john, speed: 0.9}
