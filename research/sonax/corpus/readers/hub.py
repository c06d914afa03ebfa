"""Datasets on the Hugging Face hub, and the cards that say which of their files make up each config and split."""

import dataclasses
import fnmatch
import os
import re
from pathlib import Path
from typing import Any

import yaml

from sonax import archives, resources
from sonax.corpus.readers import lines
from sonax.corpus.readers.paths import SPREADSHEETS, is_audio
from sonax.corpus.readers.splits import split_in
from sonax.errors import InputError, unknown

PREFIX = "hf:"

_ID = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*)(?:/(?P<part>\w[^@]*?))?/?(?:@(?P<revision>\w[\w./+-]*))?")
_FILES = (".json", ".jsonl", ".csv", ".tsv", ".txt", ".scp", ".gz", *SPREADSHEETS, *archives.SUFFIXES)
_METADATA = ("metadata.csv", "metadata.jsonl", "metadata.parquet")
_CARD = "README.md"
_CARD_CHARACTERS = 2_000_000


@dataclasses.dataclass(frozen=True)
class Config:
    """The patterns of each split's files, which start from `root`."""

    root: Path
    splits: dict[str, list[str]]

    def split_of(self, path: Path) -> str | None:
        """None for a file that is no part of it. Beside a training split, so is one such as `invalidated`."""
        name = path.relative_to(self.root).as_posix()
        for split, patterns in self.used.items():
            if any(_matches(name, pattern) for pattern in patterns):
                return split_in(split)
        return None

    @property
    def used(self) -> dict[str, list[str]]:
        trains = "train" in map(split_in, self.splits)
        return {split: patterns for split, patterns in self.splits.items() if split_in(split) or not trains}


def is_id(source: str) -> bool:
    """A path that is only mistyped is not sent to the hub, if its first folder exists or it names a file."""
    if source.startswith(PREFIX):
        return True
    is_file = source.lower().endswith(_FILES) or is_audio(Path(source))
    return bool(_ID.fullmatch(source)) and not is_file and not os.path.lexists(source.partition("/")[0])


def fetch(source: str) -> tuple[Path, Config | None]:
    """Downloads `OWNER/NAME[/CONFIG[/SPLIT]][@REVISION]`. A folder or a file may stand in the config's place."""
    if not (named := _ID.fullmatch(source.removeprefix(PREFIX))) or ".." in (named["part"] or "").split("/"):
        raise InputError(f"{source}: write OWNER/NAME, OWNER/NAME/CONFIG or OWNER/NAME/CONFIG/SPLIT")
    repository, part = named["repository"], named["part"] or ""
    root = resources.fetch_dataset(repository, named["revision"] or "main", [_CARD])
    configs, default = _configs(root)
    name, _, split = (part or default or "").partition("/")
    if not part and configs and not default:
        raise InputError(
            f"{repository} has several configs; write {repository}/CONFIG with one of {', '.join(configs)}"
        )
    config = configs.get(name)
    if config is None or not config.splits or (split and split not in config.splits):
        folder = "" if config and not config.splits else part
        resources.fetch_dataset(repository, root.name, [folder, f"{folder}/*"] if folder else ["*"])
        if (root / folder).exists():
            return root / folder, None
        if configs:
            raise unknown("split", split, config.splits) if config else unknown("config", name, configs)
        raise InputError(f"{repository} holds no {part}")
    config = Config(root, {split: config.splits[split]}) if split else config
    patterns = [_loosely(pattern) for each in config.used.values() for pattern in each]
    resources.fetch_dataset(repository, root.name, [*patterns, *(f"*{name}" for name in _METADATA)])
    return _folder_of(config, source), config


def default_config(folder: Path) -> Config | None:
    """As the card of a downloaded dataset gives it."""
    configs, default = _configs(folder)
    return configs[default] if default else None


def _folder_of(config: Config, source: str) -> Path:
    """The folder that holds a config's files and their metadata. The cache may hold other configs beside it."""
    folders = {path.parent for path in config.root.rglob("*") if path.is_file() and config.split_of(path) is not None}
    if not folders:
        raise InputError(f"{source} has none of the files that its {_CARD} names")
    common = Path(os.path.commonpath(list(folders)))
    above = (folder for folder in (common, *common.parents) if folder.is_relative_to(config.root))
    return next((folder for folder in above if any((folder / name).exists() for name in _METADATA)), common)


def _configs(root: Path) -> tuple[dict[str, Config], str | None]:
    """The configs of a card, and which is the default. A README that is no such card has none."""
    if not archives.is_file(root / _CARD):
        return {}, None
    front = re.match(r"\s*---\s*?\n(.*?)\n---", lines.head(root / _CARD, _CARD_CHARACTERS), re.DOTALL)
    try:
        listed = yaml.safe_load(front[1])["configs"] if front else []
        configs = {str(each["config_name"]): Config(root, _splits(each)) for each in listed}
        defaults = [str(each["config_name"]) for each in listed if each.get("default") or len(listed) == 1]
    except (yaml.YAMLError, TypeError, KeyError, AttributeError, ValueError, RecursionError):
        return {}, None
    return configs, next(iter(defaults), "default" if "default" in configs else None)


def _splits(config: dict[str, Any]) -> dict[str, list[str]]:
    """`data_files` is a pattern, a list of them, or a list of splits with theirs."""
    folder = f"{config['data_dir'].strip('/')}/" if config.get("data_dir") else ""
    splits: dict[str, list[str]] = {}
    for entry in _several(config.get("data_files") or ["**"] * bool(folder)):
        split, patterns = ("", entry) if isinstance(entry, str) else (str(entry["split"]), entry["path"])
        splits.setdefault(split, []).extend((folder + each).removeprefix("./") for each in _several(patterns))
    return splits


def _several(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _loosely(pattern: str) -> str:
    """For `fnmatch`, whose `*` also crosses folders."""
    return pattern.replace("**/", "*")


def _matches(name: str, pattern: str) -> bool:
    return fnmatch.fnmatchcase(name, _loosely(pattern)) and ("**" in pattern or name.count("/") == pattern.count("/"))
