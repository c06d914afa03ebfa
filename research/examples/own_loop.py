"""Fine-tunes a model with a loop of your own: python own_loop.py DATA OUT [--model starter] [--steps 100]"""

import argparse

import optax
from flax import nnx

import sonax

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", help="a prepared folder; for the starter voice, prepare it with voice-finetune")
parser.add_argument("out", help="the folder to export to")
parser.add_argument("--model", default="starter")
parser.add_argument("--steps", type=int, default=100)
arguments = parser.parse_args()

sonax.setup()
model = sonax.load(arguments.model)
module = model.module
optimizer = nnx.Optimizer(module, optax.adamw(3e-4), wrt=nnx.Param)


@nnx.jit
def train_step(module, optimizer, batch):
    loss, gradients = nnx.value_and_grad(model.loss)(module, batch)
    optimizer.update(module, gradients)
    return loss


module.train()
batches = sonax.batches(arguments.data, model=model)
for step, batch in enumerate(batches.numpy(stop=arguments.steps), start=1):
    print(f"step {step}: loss {train_step(module, optimizer, batch):.3f}")
print(sonax.export(model, arguments.out))
