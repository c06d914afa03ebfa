# A voice from about an hour of speech, on two CPU cores.
task: text_to_audio
text: {kind: phonemes}
codec: {name: kyutai/mimi, codebooks: 32}
audio: {copies: 4, letters: 0.2}
model:
  aligned: true
  voices: true
  head: residual
  text:
    convolutions: 2
    stack: {layers: 2, width: 192, heads: 3, hidden: 384, relative_bias: shared, dropout: 0.1}
  decoder: {layers: 3, width: 192, heads: 3, hidden: 384, rope_base: 10000, window: 32, dropout: 0.1}
loss: {codebook_decay: 0.8}
batching: {frames_per_batch: 1536, row_frames: 128}
train: {steps: 1500, learning_rate: 3.0e-3, weight_decay: 0.05}
sampling: {temperature: 0.2, guidance: 1.5, piece_characters: 160, rounded: true, distilled: true}
