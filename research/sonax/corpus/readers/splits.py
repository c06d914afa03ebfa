"""Which files and folders are named after a split."""

import collections
import re
from collections.abc import Collection
from pathlib import Path

_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "development", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing", "tst", "eval"), "test"),
}
_TRAINING = re.compile(r"libriheavy_cuts_(small|medium|large)\.")  # training sets that are named otherwise


def split_in(name: str) -> str:
    """The split that a name speaks of, if any; its last such word decides. A phrase speaks of none.

    >>> split_in("dev-clean"), split_in("Test set.tsv"), split_in("validated.tsv"), split_in("mic test 2")
    ('dev', 'test', '', '')
    """
    name = re.sub(r" (set|data|split)\b", "", name.lower())
    words = [] if " " in name else re.findall(r"[^\W\d_]+", name)
    return next((_SPLITS[word] for word in reversed(words) if word in _SPLITS), "")


def of_files(files: Collection[Path]) -> dict[Path, str]:
    """The split of each of one folder's manifests. `Dev` and `Val` are people, unless there is a `train` too."""
    splits = {path: "train" if _TRAINING.match(path.name) else split_in(path.name) for path in files}
    if "train" in splits.values():
        return splits
    return {path: "" if re.match("(Dev|Val)(?![a-z])", path.name) else split for path, split in splits.items()}


def of_folders(root: Path, files: Collection[Path]) -> dict[Path, str]:
    """For the folder of each file, the split of the outermost folder below `root` that is one.

    Folders are splits only in company: when one of them is `train`, or there are both dev and test, or all are splits.
    """
    lineages = {folder: folder.relative_to(root).parts for folder in {path.parent for path in files}}
    children: dict[tuple[str, ...], set[str]] = collections.defaultdict(set)
    for parts in lineages.values():
        for depth, name in enumerate((*parts, "")):  # the files themselves are company that is no split
            children[parts[:depth]].add(name)
    named: dict[tuple[str, ...], str] = {}
    for parent, names in children.items():
        splits = of_files(list(map(Path, names)))
        if "train" in (found := set(splits.values())) or {"dev", "test"} <= found or "" not in found:
            named |= {(*parent, path.name): split for path, split in splits.items() if split}
    return {
        folder: next((named[parts[: n + 1]] for n in range(len(parts)) if parts[: n + 1] in named), "")
        for folder, parts in lineages.items()
    }
