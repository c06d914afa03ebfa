"""Figures of a run and of what it says."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure

from sonax.audio.wave import Audio
from sonax.evaluation.metrics import log_mel


def loss_curve(rows: Sequence[Mapping[str, Any]]) -> Figure:
    """Draws the rows of `metrics.jsonl`."""
    figure = Figure(figsize=(9, 2.6), dpi=120, layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel="step", ylabel="loss")
    axes.spines[["top", "right"]].set_visible(False)
    for name, style in (("loss", "-"), ("dev_loss", "o")):
        if points := [(row["step"], row[name]) for row in rows if row.get(name) is not None]:
            axes.plot(*zip(*points, strict=True), style, label=name.replace("_", " "))
    axes.legend(frameon=False)
    return figure


def alignment(audio: Audio, words: Sequence[tuple[str, float, float]]) -> Figure:
    """A spectrogram under the words, each at the time when it is spoken."""
    figure = Figure(figsize=(max(6, 2.2 * min(audio.seconds, 15)), 2.6), layout="constrained")
    axes = figure.subplots()
    axes.imshow(log_mel(audio).T, origin="lower", aspect="auto", cmap="magma", extent=(0, audio.seconds, 0, 1))
    for text, start, end in words:
        axes.vlines([start, end], 0, 1, color="white", linewidth=0.6)
        axes.text((start + end) / 2, 1.02, text, ha="center", va="bottom", fontsize=9, parse_math=False)
    axes.set(xlabel="seconds", yticks=[])
    return figure
