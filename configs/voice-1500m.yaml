# A voice model of about 1.5B parameters, for 50,000 hours on 256 TPU chips or 64 GPUs.
extends: voice-300m
model:
  head_hidden: 2048
  text: {stack: {layers: 5, width: 2048, heads: 16, hidden: 5632, remat: true}}
  decoder: {layers: 23, width: 2048, heads: 16, hidden: 5632}
batching: {frames_per_batch: 1048576}
train: {steps: 20000, learning_rate: 6.0e-4}
