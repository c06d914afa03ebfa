# Names the speaker of a clip. Give it data that voice-small prepared from several speakers.
task: speaker_id:SpeakerId
model: {layers: 1, width: 64, heads: 2, hidden: 128, rope_base: 10000, dropout: 0.1}
train: {steps: 300, optimizer: adamw, save_every: 100}
