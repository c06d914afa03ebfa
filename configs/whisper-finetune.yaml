# Fine-tunes Whisper: give --init openai/whisper-tiny, -base or -small.
task: speech_to_text
text: {kind: bpe, vocab: openai/whisper-tiny}
data: {dev_most: 16}
features: {kind: logmel}
normalise: none
batching: {frames_per_batch: 12000, max_shapes: 1, specaugment: none}
train: {steps: 60, optimizer: adamw, learning_rate: 2.0e-5, schedule: linear, warmup: 0.1, weight_decay: 0,
        save_every: 100, log_every: 5}
