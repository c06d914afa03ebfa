# The starter voice: voice-small with finer codes and a fourth layer, on nine hours.
extends: voice-small
data: {dev_share: 0.01}
codec: {codebooks: 12}
audio: {copies: 1, letters: 0.08}
model: {vector_width: 96, decoder: {layers: 4}}
loss: {codebook_decay: 0.75}
batching: {frames_per_batch: 1920, row_frames: 240}
train: {steps: 5000, weight_decay: 0.08, save_every: 500}
sampling: {speaker: synthetic-john, speed: 1.0}
