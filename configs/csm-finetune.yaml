# Fine-tunes all of Sesame's CSM-1B, on a node of GPUs or a TPU slice: give --init sesame/csm-1b.
task: csm
data: {dev_most: 64}
text: {kind: characters, language: und}  # only for the report: training reads the text with the model's own tokenizer
codec: {name: kyutai/mimi, codebooks: 32}
audio: {level: null, lead_ms: 0, tail_ms: 0}
batching: {frames_per_batch: 8192, row_frames: 512}
depth_share: 0.0625
sampling: {temperature: 0.9, top_k: 50, piece_characters: 300, batch: 4}
train: {steps: 1000, optimizer: adamw, learning_rate: 3.0e-5, schedule: linear, weight_decay: 0.002, row_multiple: 1,
        dtype: bfloat16, mesh: {fsdp: auto}, save_every: 250, log_every: 10}
