# A voice model of about 300M parameters, for thousands of hours on a TPU slice or a GPU node.
extends: voice-small
audio: {copies: 1}
codec: {codebooks: 16}
model:
  head: depth
  head_hidden: 1024
  vector_width: 128
  input_dropout: 0.1
  text: {stack: {layers: 6, width: 1024, heads: 8, hidden: 2816, relative_bias: none, rope_base: 10000, dropout: 0}}
  decoder: {layers: 16, width: 1024, heads: 8, hidden: 2816, window: null, dropout: 0, remat: true}
loss: {codebook_decay: 0.85}
batching: {frames_per_batch: 131072, row_frames: 512}
train: {steps: 100000, learning_rate: 1.0e-3, warmup: 2000, dtype: bfloat16, ema: 0.999, mesh: {fsdp: auto},
        save_every: 1000, log_every: 100}
sampling: {temperature: 0.7, guidance: 2.0, piece_characters: 300, batch: 64}
