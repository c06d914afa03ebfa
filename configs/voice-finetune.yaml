# Moves a voice-small model, such as the starter voice, to a new speaker from a few minutes of speech.
extends: voice-small
data: {dev_share: 0.04}
train: {steps: 400, learning_rate: 6.0e-4, save_every: 100}
