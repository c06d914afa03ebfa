import importlib.metadata
import importlib.util
import json
import logging
import os
import subprocess
import sys
from pathlib import Path

# Set before anything imports JAX or TensorFlow, and inherited by subprocesses: no cloud probes.
os.environ.update(NO_GCE_CHECK="true", TPU_SKIP_MDS_QUERY="1", TF_CPP_MIN_LOG_LEVEL="3")


def has_accelerator():
    """Whether a device and JAX's plugin for it are both there. Asking JAX itself could probe the network."""
    plugins = " ".join(plugin.name for plugin in importlib.metadata.entry_points(group="jax_plugins"))
    plugins += " tpu" * bool(importlib.util.find_spec("libtpu"))
    devices = {"cuda": ("nvidia[0-9]*", "dxg"), "rocm": ("kfd",), "tpu": ("accel[0-9]*", "vfio/[0-9]*")}
    return any(any(Path("/dev").glob(file)) for kind, files in devices.items() if kind in plugins for file in files)


if has_accelerator():  # which rounds products by default, and whose memory the tests' subprocesses need too
    os.environ.update(JAX_DEFAULT_MATMUL_PRECISION="highest", XLA_PYTHON_CLIENT_PREALLOCATE="false")
else:
    os.environ["JAX_PLATFORMS"] = "cpu"
os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")  # which many processes share

import jax  # noqa: E402
import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

import sonax  # noqa: E402
from sonax import resources  # noqa: E402
from sonax.audio.io import read_audio  # noqa: E402
from sonax.audio.wave import Audio  # noqa: E402

logging.getLogger("sonax").addHandler(logging.NullHandler())  # so that `setup` leaves the notes to pytest
sonax.setup()
settings.register_profile("quick", derandomize=True, max_examples=50, deadline=None, database=None)
settings.load_profile("quick")


# These run published models, or check what the compiler makes of tuned code. The others have tiny programs, and would
# spend most of their time optimising them.
OPTIMISED = ("tuning/*", "cli/*", "test_mimi.py", "test_precision.py", "test_segment.py", "test_whisper.py")


@pytest.fixture(scope="module", autouse=True)
def compile_effort(request):
    quick = not any(map(request.path.match, OPTIMISED))
    if quick != jax.config.values["jax_disable_most_optimizations"]:
        os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = str(quick)
        jax.config.update("jax_disable_most_optimizations", quick)
        jax.clear_caches()  # or this process would round otherwise than those that it starts


@pytest.fixture(scope="session")
def shared():
    """The folder of reference recordings and golden values that lies beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "speech").is_dir():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs reference data in {folder}")
    return folder


@pytest.fixture(scope="session")
def golden():
    """Committed outputs of other implementations; the scripts beside them make them."""
    return Path(__file__).parent / "golden"


@pytest.fixture(scope="session")
def sample_clips():
    """The bundled sample's recordings, in order."""
    return [read_audio(path) for path in sorted((resources.DATA / "sample" / "audio").iterdir())]


@pytest.fixture(scope="session")
def tiny_corpus(tmp_path_factory, sample_clips):
    """Thirteen clips of about half a second, each with its first word or two, from two made-up speakers."""
    folder, rows = tmp_path_factory.mktemp("corpus"), []
    lines = (resources.DATA / "sample" / "sentences.txt").read_text().splitlines()
    for number, (clip, line) in enumerate(zip(sample_clips[:13], lines, strict=False)):
        Audio(clip.samples[: 10_000 + 300 * number], clip.rate).save(folder / f"{number}.wav")
        speaker = "ab"[number % 2]
        text = " ".join(line.split()[:2])[:10]
        rows.append({"audio_filepath": f"{number}.wav", "text": text, "speaker": speaker, "tags": f"voice {speaker}"})
    (folder / "all.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder / "all.jsonl"


@pytest.fixture(scope="session")
def tiny(tmp_path_factory, tiny_corpus, golden):
    """Prepares and trains the recipes in tests/recipes, each once, over a tiny EnCodec with random weights."""
    folder = tmp_path_factory.mktemp("tiny")

    class Tiny:
        def recipe(self, name):
            return str(Path(__file__).parent / "recipes" / f"{name}.yaml")

        def codec(self, name):
            return [] if name == "asr" else [f"codec.name={golden / 'musicgen1'}"]

        def data(self, name):
            if not (out := folder / f"{name}-data").exists():
                sonax.prepare(self.recipe(name), tiny_corpus, out, self.codec(name))
            return out

        def run(self, name):
            if not (out := folder / f"{name}-run").exists():
                sonax.train(self.recipe(name), self.data(name), out)
            return out

        def losses(self, run):
            return {
                row["step"]: row["loss"] for row in map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
            }

    return Tiny()


@pytest.fixture(scope="session")
def command():
    """Runs `launch.py` in a process of its own, and by default insists that it succeeds."""

    def run(*arguments, status=0, env=None, **options):
        options = {"text": True, "env": os.environ | (env or {}), "timeout": 200} | options
        done = subprocess.run([*run.prefix, *map(str, arguments)], capture_output=True, check=False, **options)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in str(done.stderr)
        return done

    run.prefix = [sys.executable, str(Path(__file__).parents[1] / "launch.py")]
    return run
