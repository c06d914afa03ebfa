"""Trains what its JSON argument lists, each on a mesh whose devices stand in the given order."""

import json
import sys

import jax
import numpy as np

import sonax
from sonax import sharding

sonax.setup()
for order, *arguments in json.loads(sys.argv[1]):
    sharding.arrange = lambda config, _, order=order: np.array(jax.devices())[order].reshape(config.sizes(len(order)))
    sonax.train(*arguments)
