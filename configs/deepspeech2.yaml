# DeepSpeech2's data path (linear spectrogram, sampled normalisation, characters, SortaGrad) and CTC, on a Conformer.
task: speech_to_text
data: {max_seconds: 20}
text: {kind: charfile}
features: {kind: linear}
normalise: sampled
model:
  ctc: true
  encoder:
    strides: [2, 1]
    kernel: 11
    stack: {layers: 12, width: 256, heads: 4, hidden: 1024, conformer_kernel: 31, rope_base: 10000, gated: false,
            activation: silu, dropout: 0.1}
batching: {frames_per_batch: 80000, sortagrad: true, specaugment: none, max_seconds: 20}
train: {steps: 100000, learning_rate: 1.0e-3, dtype: bfloat16, save_every: 2000, log_every: 100}
