extends: voice.yaml
tags: {kind: characters}
model:
  aligned: false
  voices: false
  head: delay
  pooled_tags: true
  tags: {stack: {layers: 1, width: 8, heads: 2, hidden: 16}}
train: {optimizer: adamw, ema: 0.9}
sampling: {tags_guidance: 2, max_seconds: 0.5, piece_characters: 0}
