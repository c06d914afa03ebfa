"""Speech synthesis and recognition in JAX. Each name is imported when it is first used."""

import pkgutil
from typing import Any

_PUBLIC = {
    "Audio": "audio.wave",
    "InputError": "errors",
    "JointTokenizer": "tokens.joint",
    "batches": "runs.batches",
    "compare": "runs.compare",
    "create": "runs.batches",
    "evaluate": "runs.evaluate",
    "export": "runs.export",
    "fbank": "audio.features",
    "load": "runs.load",
    "load_codec": "codecs",
    "prepare": "runs.prepare",
    "segment": "runs.segment",
    "setup": "runtime",
    "train": "runs.train",
}
__all__ = sorted(_PUBLIC)  # noqa: PLE0605


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'sonax' has no attribute {name!r}")
    return pkgutil.resolve_name(f"sonax.{_PUBLIC[name]}:{name}")


def __dir__() -> list[str]:
    return __all__
