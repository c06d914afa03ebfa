"""Runs the commands in its JSON argument, and prints what each printed and the devices that gave its results."""

import json
import sys

import jax
from typer.testing import CliRunner

import sonax
from sonax import cli
from sonax.tuning import compiled

program, used = compiled.program, set()


def watched(*structure):
    def run(*arguments, **options):
        found = program(*structure)(*arguments, **options)
        used.update(leaf.device.id for leaf in jax.tree.leaves(found))
        return found

    return run


sonax.setup()
compiled.program = watched
for words in json.loads(sys.argv[1]):
    used.clear()
    done = CliRunner().invoke(cli.app, words, catch_exceptions=False)
    print(json.dumps([done.exit_code, done.stdout, sorted(used)]))
