# The starter voice: voice-small with a deeper decoder, on some hundreds of speakers.
extends: voice-small
data: {dev_share: 0.01, mismatched: unchecked}
model:
  vector_width: 96
  decoder: {layers: 4, hidden: 512, dropout: 0.05}
  text: {stack: {dropout: 0.05}}
batching: {frames_per_batch: 2048}
train: {steps: 5000, warmup: 100, weight_decay: 0.08, dtype: bfloat16}
sampling: {speaker: synthetic-heart, guidance: 1.0}
