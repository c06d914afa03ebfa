# fairseq's s2t_transformer_s for LibriSpeech, with the batch of its eight GPUs.
task: speech_to_text
data: {max_seconds: 40}
text: {kind: sentencepiece, algorithm: unigram, size: 10000}
store: features
model:
  encoder:
    subsampler: glu
    channels: 512
    positions: sinusoids
    first_position: 2
    scale_input: true
    stack: &stack {layers: 12, width: 256, heads: 4, hidden: 2048, norm: layer, norm_bias: true, norm_eps: 1.0e-5,
                   bias: true, activation: relu, gated: false, dropout: 0.1}
  decoder: {stack: {<<: *stack, layers: 6}, positions: sinusoids, first_position: 2, scale_input: true, tied: true}
batching: {frames_per_batch: 320000, specaugment: ld}
loss: {label_smoothing: 0.1}
train: {steps: 300000, optimizer: adamw, learning_rate: 2.0e-3, schedule: inverse_sqrt, warmup: 10000, weight_decay: 0,
        clip: 10, dtype: bfloat16, save_every: 1000, keep: 10, log_every: 100}
decoding: {beam: 5, length_penalty: 1.0, window_seconds: 40}
