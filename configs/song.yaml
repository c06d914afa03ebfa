# Whole songs from lyrics and tags: UMT5-base for the tags, an encoder of their own for the lyrics, EnCodec codes.
task: text_to_audio
data: {max_seconds: 240}
text: {kind: lyrics, size: 6693}
tags: {kind: t5, vocab: google/umt5-base}
codec: {name: facebook/encodec_32khz, codebooks: 4}
audio: {level: null, lead_ms: 0, tail_ms: 0}
model:
  head: delay
  tags: {pretrained: google/umt5-base, frozen: true}
  text:
    convolutions: 2
    stack: {layers: 6, width: 1024, heads: 16, hidden: 2816, rope_base: 10000, remat: true}
  decoder: {layers: 24, width: 1536, heads: 12, hidden: 4096, rope_base: 100000, remat: true}
loss: {hide: 0.15}
batching: {frames_per_batch: 786432, row_frames: 12288}
train: {steps: 300000, learning_rate: 5.0e-4, warmup: 4000, dtype: bfloat16, ema: 0.999, mesh: {fsdp: auto, tensor: 4},
        save_every: 1000, log_every: 100}
sampling: {top_k: 250, guidance: 2.0, tags_guidance: 3.0, max_seconds: 240, batch: 4}
