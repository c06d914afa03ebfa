CHECKPOINTS = "checkpoints"
FROZEN = "frozen.safetensors"
