task: text_to_audio
data: {dev_share: 0.1}
text: {kind: characters}
audio: {copies: 1, lead_ms: 20, tail_ms: 20}
model:
  aligned: true
  voices: true
  head_hidden: 16
  vector_width: 2
  text:
    convolutions: 1
    stack: {layers: 1, width: 16, heads: 2, hidden: 16, relative_bias: shared, dropout: 0.1}
  decoder: {layers: 1, width: 16, heads: 2, hidden: 16, rope_base: 10000, dropout: 0.1}
batching: {frames_per_batch: 32, row_frames: 8}
train: {steps: 2, log_every: 1, save_every: 1, learning_rate: 0.01, optimizer: adamw}
sampling: {guidance: 2, piece_characters: 40}
codec: {name: kyutai/mimi, codebooks: 2}
