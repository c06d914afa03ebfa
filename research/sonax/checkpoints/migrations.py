"""From format 1 to format 2, in which embeddings have Flax's name, and frozen weights are not in each checkpoint."""

from typing import Any

import jax


def upgraded(tree: Any) -> Any:
    """Weights, or any tree that holds dicts of them, under today's names."""
    return _renamed(tree, ".table", ".embedding")


def as_in_format_1(tree: Any) -> Any:
    return _renamed(tree, ".embedding", ".table")


def upgraded_description(stored: dict[str, Any]) -> dict[str, Any]:
    """The run's `train.freeze` patterns were written for the old names, and go on being matched against those."""
    return stored | {"metadata": stored["facts"] | {"format_1_patterns": True}}


def _renamed(tree: Any, old: str, new: str) -> Any:
    def rename(node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        names = (name.removesuffix(old) + new if name.endswith(old) else name for name in node)
        return dict(zip(names, (_renamed(value, old, new) for value in node.values()), strict=True))

    return jax.tree.map(rename, tree, is_leaf=lambda node: isinstance(node, dict))
