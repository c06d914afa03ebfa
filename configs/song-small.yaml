# Lyrics set the words and tags the style, on two CPU cores. Each row of the manifest carries `tags`.
extends: voice-small
tags: {kind: t5, vocab: google-t5/t5-small}
codec: {codebooks: 16}
audio: {copies: 2}
model:
  voices: false
  head: depth
  vector_width: 128
  pooled_tags: true
  tags: {pretrained: google-t5/t5-small, frozen: true}
loss: {codebook_decay: 0.85}
train: {steps: 3000}
sampling: {guidance: 1.0, tags_guidance: 2.0, drawn_codebooks: 4, temperature: 0.3, fine_temperature: 1.0,
           rounded: false, distilled: false}
