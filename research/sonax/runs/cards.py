"""The model card of an export."""

import hashlib
import re
from pathlib import Path

import yaml

from sonax import config as recipes
from sonax import parts, resources
from sonax.errors import InputError
from sonax.progress import log
from sonax.tasks.base import StoredModel

FILE = "README.md"
_USES = {  # by a section of the recipe: the hub's name for the task, and a call
    "decoding": ("automatic-speech-recognition", 'transcribe("clip.wav").text'),
    "sampling": ("text-to-speech", 'generate("Hello.").save("hello.wav")'),
}


def card(name: str, model: StoredModel, library: str, license: str | None) -> str:
    """Without a `license`, the card gives that of the base model."""
    recipe, base = model.task.recipe, _base_model(model.task.metadata)
    tag, use = next((use for section, use in _USES.items() if section in recipe), ("other", "module"))
    if not (license := license or (base and _license_of(base))):
        log.info("The model card says that the licence is unknown; give one with --license.")
    header = {"library_name": library, "pipeline_tag": tag, "license": license or "unknown"}
    header |= {"base_model": base.partition("@")[0]} if base else {}
    needed = sorted(parts.packages(recipes.values_at(recipe, parts.MODEL_KEYS)))
    arguments = f'"{name}"' + f", trust={needed}" * bool(needed)
    call = f"sonax.load({arguments}).{use}" if library == "sonax" else f'transformers.pipeline("{tag}", "{name}")'
    parameters = sum(value.size for value in model.weights.values())
    described = {"speakers": speakers} if (speakers := list(model.task.metadata.get("speakers", ()))) else {}
    listing = yaml.safe_dump(described | recipe, sort_keys=False, default_flow_style=None, allow_unicode=True)
    indented = "".join(f"    {line}\n" for line in listing.splitlines())
    text = (
        f"---\n{yaml.safe_dump(header, sort_keys=False)}---\n\n"
        f"# {name}\n\nA sonax model of {parameters / 1e6:.1f}M parameters.\n\n"
        f"```python\n{call}\n```\n\n## Recipe\n\n{indented}\n"
    )
    return text + _seal(text.encode()).decode()


def is_unedited(path: Path) -> bool:
    content = path.read_bytes() if path.is_file() else b""
    return content[(size := -len(_seal(b""))) :] == _seal(content[:size])


def _seal(content: bytes) -> bytes:
    digest = hashlib.sha256(content).hexdigest()[:12]
    return f"<!-- Another export replaces this card only if it is unedited: {digest} -->\n".encode()


def _base_model(metadata: recipes.Tree) -> str | None:
    """The hub model from which the weights come. An imported one is the first that was read."""
    read = list(metadata.get("revisions", ()))
    named = (name for name in read if metadata.get("imported") or Path(name).name == metadata.get("init"))
    return next(named, None)


def _license_of(model: str) -> str | None:
    try:
        text = (resources.fetch(model, [FILE], needs=[FILE]) / FILE).read_text("utf-8")
        header = re.match(r"(?s)\s*---\s*\n(.*?)\n---", text)
        return dict(yaml.safe_load(header[1])).get("license") if header else None
    except (InputError, OSError, ValueError, TypeError, yaml.YAMLError):
        return None
