import os

import jax
import numpy as np
import pytest
from flax import nnx

from sonax import parts, runtime
from sonax.layers.attention import Memory
from sonax.layers.positions import Span
from sonax.tuning import compiled, traces

X = np.array([[1.0, 2.0]], np.float32)
traced = []


def scaled(layer, x, *, times):
    traced.append(times)
    return {"memory": Memory(layer(x) * times, None, empty_every=3), "spans": [Span(x, (x + 1,))]}


@pytest.fixture
def in_a_new_command(tmp_path, monkeypatch):
    """Runs `scaled` as a process that has traced nothing yet would, on a layer that sums its inputs."""

    def run(x=X, times=2, weight=1, **options):
        compiled.program.cache_clear()
        traces._sources.cache_clear()
        layer = nnx.Linear(2, 1, kernel_init=nnx.initializers.ones, rngs=nnx.Rngs(0), **options)
        layer.kernel[...] *= weight
        return compiled.compiled(scaled, static=("times",))(layer, x, times=times)

    before = jax.config.jax_compilation_cache_dir
    jax.config.update("jax_compilation_cache_dir", str(tmp_path))
    monkeypatch.setattr(runtime, "own_code_only", True)
    traced.clear()
    yield run
    jax.config.update("jax_compilation_cache_dir", before)


def test_a_kept_trace_gives_the_whole_result_from_todays_weights(in_a_new_command):
    in_a_new_command()
    found = in_a_new_command(3 * X, weight=5)
    assert traced == [2]
    assert found["memory"].states_BSD.tolist() == [[90]] and found["memory"].empty_every == 3
    assert found["memory"].segments_BS is None
    assert jax.tree.map(np.ndarray.tolist, jax.device_get(found["spans"])) == [Span([[3, 6]], ([[4, 7]],))]


def test_other_arguments_layers_settings_or_source_are_traced_again(in_a_new_command, monkeypatch, tmp_path):
    (source := tmp_path / "runtime.py").write_text("")
    monkeypatch.setattr(runtime, "__file__", str(source))
    in_a_new_command()
    assert in_a_new_command(times=4)["memory"].states_BSD.tolist() == [[12]]
    assert in_a_new_command(X.repeat(2, 0))["memory"].states_BSD.tolist() == [[6], [6]]
    assert in_a_new_command(dtype="bfloat16")["memory"].states_BSD.dtype == "bfloat16"
    monkeypatch.setenv("JAX_DEFAULT_MATMUL_PRECISION", "high")
    in_a_new_command()
    os.utime(source, ns=(1, 1))
    in_a_new_command()
    assert traced == [2, 4, 2, 2, 2, 2]


def test_outside_code_is_always_traced(in_a_new_command):
    in_a_new_command()
    parts.resolve("head", "json:loads", {})
    in_a_new_command()
    assert traced == [2, 2]


@pytest.mark.parametrize("damage", [lambda data: data[:200], lambda data: data.replace(b"sonax.layers", b"os.layers")])
def test_a_damaged_trace_is_made_again(in_a_new_command, tmp_path, damage):
    in_a_new_command()
    (path,) = (tmp_path / "traces").iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert in_a_new_command()["memory"].states_BSD.tolist() == [[6]]
    in_a_new_command()
    assert traced == [2, 2]
