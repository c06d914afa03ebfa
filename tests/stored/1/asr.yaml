task: speech_to_text
data: {dev_share: 0.1}
text: {kind: characters}
features: {bins: 20, rate: 8000}
normalise: global
model:
  ctc: true
  encoder:
    strides: [2, 1]
    stack: {layers: 1, width: 16, heads: 2, hidden: 16, conformer_kernel: 3, rope_base: 10000,
      dropout: 0.1}
  decoder:
    stack: {layers: 1, width: 16, heads: 2, hidden: 16}
    positions: sinusoids
    context: 24
    tied: true
batching: {frames_per_batch: 256, max_shapes: 1, specaugment: sm}
loss: {label_smoothing: 0.1}
train: {steps: 2, log_every: 1, save_every: 1, optimizer: adamw}
