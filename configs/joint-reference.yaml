# nanoTTS's 12 x 768 decoder over WavTokenizer at 40 tokens a second. Set codec.name to your copy of that codec.
task: joint_lm
text: {kind: bpe, size: 2048}
codec: {name: wavtokenizer-40}
audio: {level: null, lead_ms: 0, tail_ms: 0}
model:
  stack: {layers: 12, width: 768, heads: 12, hidden: 3072, norm: layer, norm_eps: 1.0e-5, activation: gelu,
          gated: false, init_std: 0.02}
  positions: learned
  context: 2048
batching: {frames_per_batch: 65536, row_frames: 2048}
train: {steps: 50000, optimizer: adamw, learning_rate: 6.0e-4, final_rate: 0.1, warmup: 1000, betas: [0.9, 0.95],
        weight_decay: 0.1, dtype: bfloat16, save_every: 1000, log_every: 100}
sampling: {temperature: 0.8, top_k: 50, max_seconds: 12.5}
