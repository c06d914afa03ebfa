task: joint_lm
data: {dev_share: 0.25}
text: {kind: characters}
codec: {name: codec, codebooks: 2}
audio: {lead_ms: 0, tail_ms: 0}
model: {stack: {layers: 1, width: 8, heads: 2, hidden: 8, norm_bias: true}, positions: learned, context: 96}
batching: {frames_per_batch: 256, row_frames: 96}
train: {steps: 4, log_every: 1, save_every: 2, learning_rate: 0.05, optimizer: adamw}
sampling: {max_seconds: 0.3}
