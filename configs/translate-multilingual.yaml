# s2t_transformer_s for translation into several languages, with <lang:xx> tags and sampling alpha.
extends: asr-librispeech
batching: {language_tags: true, alpha: 0.5, specaugment: lb}
train: {steps: 200000}
