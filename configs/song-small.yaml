# Lyrics set the words and tags the style, on two CPU cores. Each row of the manifest carries `tags`.
extends: voice-small
tags: {kind: t5, vocab: google-t5/t5-small}
audio: {copies: 2}
model:
  voices: false
  tags: {pretrained: google-t5/t5-small, frozen: true}
train: {steps: 1500}
sampling: {guidance: 1.0, tags_guidance: 2.0, temperature: 0.5}
