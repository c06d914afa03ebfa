# A character recogniser from about an hour of speech, on two CPU cores.
task: speech_to_text
text: {kind: characters}
features: {kind: fbank, bins: 40}
model:
  ctc: true
  encoder:
    strides: [2, 2]
    stack: {layers: 4, width: 128, heads: 2, hidden: 256, conformer_kernel: 9, rope_base: 10000, gated: false,
            activation: silu, dropout: 0.1}
batching:
  frames_per_batch: 6000
  max_shapes: 3
  speeds: [0.9, 1.0, 1.1]
  specaugment: {freq_mask_N: 2, freq_mask_F: 7, time_mask_N: 2, time_mask_T: 20, time_mask_p: 0.1}
train: {steps: 2500, learning_rate: 3.0e-3}
