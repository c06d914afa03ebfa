# Moves a voice-small model, such as the starter voice, to a new speaker from a few minutes of speech.
extends: voice-small
data: {dev_share: 0.04}
codec: {codebooks: 12}
loss: {codebook_decay: 0.75}
train: {steps: 200, learning_rate: 5.0e-4, save_every: 100}
sampling: {speed: 0.8}
