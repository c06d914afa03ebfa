task: joint_lm
data: {dev_share: 0.1}
text: {kind: bpe, size: 60}
codec: {codebooks: 2}
audio: {lead_ms: 0, tail_ms: 0}
model: {stack: {layers: 1, width: 16, heads: 2, hidden: 16, dropout: 0.1}, positions: learned, context: 256}
batching: {frames_per_batch: 1024, row_frames: 256}
train: {steps: 6, log_every: 1, save_every: 3, optimizer: adamw}
sampling: {max_seconds: 0.3}
