# Single spoken words at 8 kHz, such as tfds:spoken_digit. Recordings 0 to 4 of each kind are held out.
extends: asr-small
data: {dev_ids: "_[0-4]$"}
features: {rate: 8000}
model:
  encoder: {strides: [2, 1], stack: {layers: 2, width: 96, hidden: 192}}
  decoder: {stack: {layers: 1, width: 96, heads: 2, hidden: 192, rope_base: 10000, dropout: 0.1}, context: 16}
batching: {frames_per_batch: 2400, max_shapes: 2}
loss: {ctc_weight: 0.3, label_smoothing: 0.1}
train: {steps: 1200}
