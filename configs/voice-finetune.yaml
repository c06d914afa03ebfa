# Moves a voice-small model, such as the starter voice, to a new speaker from a few minutes of speech.
extends: voice-small
data: {dev_share: 0.04}
train: {steps: 200, learning_rate: 5.0e-4, save_every: 100}
# For an initial model with the depth head. The residual head draws only four codebooks anyway.
sampling: {drawn_codebooks: 4, fine_temperature: 0.7}
