# A decoder-only model over the joint token space, for a small vocabulary on two CPU cores.
task: joint_lm
text: {kind: bpe, size: 256}
codec: {name: kyutai/mimi, codebooks: 5}
model:
  stack: {layers: 3, width: 128, heads: 4, hidden: 384, rope_base: 10000}
  context: 512
batching: {frames_per_batch: 1024, row_frames: 128}
train: {steps: 3000, learning_rate: 4.0e-3, weight_decay: 0.01}
sampling: {temperature: 0.7, fine_temperature: 0.3, top_k: 20}
