# Single spoken words at 8 kHz, such as tfds:spoken_digit. Recordings 0 to 4 of each kind are held out.
extends: asr-small
data: {dev_ids: "_[0-4]$"}
features: {rate: 8000}
trim_db: 30
model:
  encoder: {strides: [2, 1], stack: {layers: 2, width: 96, hidden: 192, dropout: 0.1}}
  decoder: {stack: {width: 96, hidden: 192, dropout: 0.1}, context: 16}
batching:
  frames_per_batch: 2400
  max_shapes: 2
  specaugment: {freq_mask_F: 7, time_mask_N: 2, time_mask_T: 20}
loss: {ctc_weight: 0.3}
train: {steps: 1200, weight_decay: 0.05}
decoding: {beam: 1, ctc_weight: 0.3}
