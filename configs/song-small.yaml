# Lyrics set the words and tags the style, on two CPU cores. Each row of the manifest carries `tags`.
extends: voice-small
tags: {kind: t5, vocab: google-t5/t5-small}
codec: {codebooks: 12}
audio: {copies: 2}
model:
  voices: false
  vector_width: 96
  pooled_tags: true
  tags: {pretrained: google-t5/t5-small, frozen: true}
loss: {codebook_decay: 0.75}
train: {steps: 1500}
sampling: {guidance: 1.0, tags_guidance: 2.0, temperature: 0.5, fine_temperature: 0, speed: 1.0}
