task: text_to_audio
data: {dev_share: 0.25}
text: {kind: characters}
tags: {kind: characters}
codec: {name: codec}
audio: {lead_ms: 20, tail_ms: 20}
model:
  head: delay
  pooled_tags: true
  text: {stack: {layers: 1, width: 8, heads: 2, hidden: 8, relative_bias: shared}}
  tags: {frozen: true, stack: {layers: 1, width: 4, heads: 2, hidden: 4}}
  decoder: {layers: 1, width: 8, heads: 2, hidden: 8, rope_base: 10000}
batching: {frames_per_batch: 128, row_frames: 64}
train: {steps: 4, log_every: 1, save_every: 2, learning_rate: 0.05, ema: 0.9, freeze: ["*.biases.0.table"]}
sampling: {guidance: 2, tags_guidance: 2, max_seconds: 0.3}
