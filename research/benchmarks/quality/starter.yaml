# The starter voice: voice-small's Kathleen, taught further on eighteen more speakers.
extends: voice-small
data: {dev_share: 0.01}
audio: {copies: 1, letters: 0.08}
batching: {frames_per_batch: 1792, row_frames: 224}
train: {steps: 3600, learning_rate: 2.5e-3}
