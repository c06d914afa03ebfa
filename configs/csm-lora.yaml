# Fine-tunes CSM-1B through low-rank adapters, on one GPU of 24 GB: give --init sesame/csm-1b.
extends: csm-finetune
batching: {frames_per_batch: 2048}
train: {lora: {rank: 16}}
