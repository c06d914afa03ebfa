# Speech translation into several languages, chosen by a <lang:xx> tag, on two CPU cores.
extends: asr-small
text: {kind: sentencepiece, algorithm: unigram, size: 500}
model:
  ctc: false
  encoder: {strides: [2, 2], stack: {layers: 3}}
  decoder: {stack: {layers: 2, width: 128, heads: 4, hidden: 256, rope_base: 10000, dropout: 0.2}, context: 256, tied: true}
batching: {language_tags: true, alpha: 0.5}
loss: {label_smoothing: 0.1}
train: {steps: 1200}
decoding: {beam: 4, length_penalty: 1.0}
