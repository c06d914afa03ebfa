"""Writes the files in pytorch/ with PyTorch itself. tests/pretrained/test_hub.py derives their values by hand."""

import json
from pathlib import Path

import safetensors.torch
import torch

folder = Path(__file__).parent / "pytorch"
folder.mkdir(exist_ok=True)
grid = torch.arange(12.0).reshape(3, 4)
state = torch.nn.Identity().state_dict()  # an OrderedDict with attributes
state.update(
    grid=grid,
    tied=grid,
    view=grid.T[1:, ::2],
    parameter=torch.nn.Parameter(-grid),
    half=grid.half(),
    brain=grid.bfloat16(),
    count=torch.tensor(2**40),
    mask=grid > 5,
    empty=torch.zeros(0, 2),
)
torch.save(state, folder / "zipped.bin")
torch.save(state, folder / "protocol4.bin", pickle_protocol=4)
torch.save(state, folder / "concatenated.bin", _use_new_zipfile_serialization=False)
optimizer = torch.optim.AdamW([state["parameter"]])
state["parameter"].sum().backward()
extras = {"epoch": 3, "optimizer_states": [optimizer.state_dict()], "seen": {1}, "shape": grid.shape, "best": None}
torch.save({"state_dict": state, **extras}, folder / "training.ckpt")

(folder / "umt5").mkdir(exist_ok=True)
tensors, homes = list(safetensors.torch.load_file(folder.parent / "umt5" / "model.safetensors").items()), {}
for number in (1, 2):
    shard, name = dict(tensors[number - 1 :: 2]), f"pytorch_model-0000{number}-of-00002.bin"
    torch.save(shard, folder / "umt5" / name)
    homes |= dict.fromkeys(shard, name)
(folder / "umt5" / "pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": homes}) + "\n")
