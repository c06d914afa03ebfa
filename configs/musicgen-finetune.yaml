# Fine-tunes MusicGen on clips whose text describes them: give --init facebook/musicgen-small.
task: text_to_audio
text: {kind: t5, vocab: google-t5/t5-small}  # the vocabulary of every T5
codec: {name: facebook/musicgen-small, codebooks: 4}
audio: {level: null, lead_ms: 0, tail_ms: 0}
batching: {frames_per_batch: 12288, row_frames: 1536}
train: {steps: 1000, optimizer: adamw, learning_rate: 2.0e-5, betas: [0.9, 0.95], weight_decay: 0.1, dtype: bfloat16}
sampling: {top_k: 250, guidance: 3.0, max_seconds: 10, batch: 32}
