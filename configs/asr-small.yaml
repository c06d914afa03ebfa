# A character recogniser from about an hour of speech, on two CPU cores.
task: speech_to_text
text: {kind: characters}
features: {kind: fbank, bins: 40}
trim_db: 45
model:
  ctc: true
  encoder:
    strides: [3, 1]
    stack: {layers: 4, width: 128, heads: 2, hidden: 256, conformer_kernel: 9, rope_base: 10000, gated: false,
            activation: silu, dropout: 0.15}
  decoder:
    stack: {layers: 1, width: 128, heads: 2, hidden: 256, rope_base: 10000, dropout: 0.2}
    context: 640
batching:
  frames_per_batch: 5200
  max_shapes: 4
  speeds: [0.9, 1.0, 1.1]
  specaugment: {freq_mask_N: 2, freq_mask_F: 8, time_mask_N: 5, time_mask_T: 12, time_mask_p: 0.1}
loss: {ctc_weight: 0.7, label_smoothing: 0.1}
train: {steps: 6000, learning_rate: 3.0e-3, weight_decay: 0.15}
decoding: {beam: 8, ctc_weight: 0.7}
