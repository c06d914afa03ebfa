"""Finding and reading vocabulary files, and what trained vocabularies have in common."""

from collections.abc import Iterable
from pathlib import Path

from sonax.errors import InputError
from sonax.progress import log
from sonax.resources import fetch
from sonax.text.tokenizer import checked


def locate(vocab: str, *names: str, beside: str = "") -> Path:
    """`vocab` if it is a file, else the first of the glob patterns `names` in that folder or hub model.

    From the hub, a file named `beside` is fetched along with it.
    """
    if not vocab:
        raise InputError(f"this vocabulary cannot be trained; name a folder or a hub id that has {names[0]}")
    companions = [Path(name).with_name(beside).as_posix() for name in names if beside]
    path = fetch(vocab, [*names, *companions], needs=[names[0], *companions[:1]])
    if path.is_file():
        return path
    for name in names:
        if len(found := sorted(path.glob(name))) > 1:
            raise InputError(f"{vocab}: name one of {', '.join(file.name for file in found)}")
        if found:
            return found[0]
    raise InputError(f"{vocab}: found no {' or '.join(names)}")


def training_texts(texts: Iterable[str]) -> list[str]:
    """The texts that are not blank, of which there must be some."""
    if not (kept := [checked(text) for text in texts if text.strip()]):
        raise InputError("there is no text to make a vocabulary from")
    return kept


def check_trained_size(size: int, asked: int) -> None:
    if size > asked:
        raise InputError(
            f"text.size is {asked}, but the corpus's characters and the special symbols need {size} entries"
        )
    if size < asked:
        log.warning(f"The corpus is too small for a vocabulary of {asked}, so it shrank to {size}.")
