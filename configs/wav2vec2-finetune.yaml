# Fine-tunes a wav2vec 2.0 CTC model above its convolutions: give --init facebook/wav2vec2-base-960h or the like.
# A frame is one sample, so a batch holds 40 s. Letters that the model lacks are added to it.
task: speech_to_text
data: {dev_most: 64}
text: {kind: letters}
features: {kind: waveform}
normalise: none
batching: {frames_per_batch: 640000, max_frames: 480000, min_frames: 800, max_shapes: 4, specaugment: none}
train: {steps: 200, optimizer: adamw, learning_rate: 2.0e-5, schedule: linear, warmup: 0.1, weight_decay: 0,
        freeze: ["encoder.subsample.*"], save_every: 100, log_every: 5}
