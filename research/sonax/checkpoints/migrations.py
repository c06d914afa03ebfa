"""Reads earlier formats.

In format 1, embeddings had another name, and each checkpoint held the frozen weights. Up to format 2, a run with Muon
decayed only its projections.
"""

from typing import Any

import jax


def upgraded(tree: Any) -> Any:
    """Weights, or any tree that holds dicts of them, under today's names."""
    return _renamed(tree, ".table", ".embedding")


def as_in_format_1(tree: Any) -> Any:
    return _renamed(tree, ".embedding", ".table")


def upgraded_description(stored: dict[str, Any]) -> dict[str, Any]:
    """A run goes on as it began: with `train.freeze` matched against the old names, and with the same weight decay."""
    if stored["format"] < 2:
        stored = stored | {"metadata": stored["facts"] | {"format_1_patterns": True}}
    if stored["format"] < 3:
        train = stored["recipe"]["train"] | {"decay_embeddings": stored["recipe"]["train"]["optimizer"] != "muon"}
        stored = stored | {"recipe": stored["recipe"] | {"train": train}}
    return stored


def _renamed(tree: Any, old: str, new: str) -> Any:
    def rename(node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        names = (name.removesuffix(old) + new if name.endswith(old) else name for name in node)
        return dict(zip(names, (_renamed(value, old, new) for value in node.values()), strict=True))

    return jax.tree.map(rename, tree, is_leaf=lambda node: isinstance(node, dict))
