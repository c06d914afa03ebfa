# Gently fine-tunes Whisper's decoder: give --init openai/whisper-tiny, -base or -small.
task: speech_to_text
data: {dev_most: 16}
text: {kind: bpe, vocab: openai/whisper-tiny}
features: {kind: logmel}
normalise: none
batching: {frames_per_batch: 24000, max_shapes: 1, specaugment: none}
train: {steps: 100, optimizer: adamw, learning_rate: 4.0e-6, schedule: linear, warmup: 0.1, weight_decay: 0,
        freeze: ["encoder.*"], save_every: 100, log_every: 5}
