# A decoder-only model over the joint token space, for a small vocabulary on two CPU cores.
task: joint_lm
text: {kind: bpe, size: 256}
codec: {name: kyutai/mimi, codebooks: 8}
audio: {copies: 2, lead_ms: 80}
model:
  stack: {layers: 3, width: 128, heads: 4, hidden: 384, rope_base: 10000, dropout: 0.1}
  context: 512
batching: {frames_per_batch: 1024, row_frames: 128}
train: {steps: 2400, learning_rate: 3.0e-3}
sampling: {temperature: 0.5, top_k: 20}
