"""What a corpus holds and what is wrong with it, as `report.json` and `report.html`."""

import array
import collections
import dataclasses
import itertools
import operator
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import regex

from sonax import files, pages, threads
from sonax.audio.wave import Audio
from sonax.corpus.rows import DUPLICATE, Clip, Rejected, Row

CLIPPED_SHARE = 0.001
SILENT_SHARE = 0.7
MISSTATED_SECONDS = 0.25
PLAYED, PLAYED_MISMATCHES = 10, 30
"""How many rows of each list get a player."""

_FULL_SCALE = 0.99
_PLAYERS_AT_ONCE = 4
_FINDINGS = {  # list in the report: (the statistic, the value it must exceed, the others to show)
    "clipped": ("clipping", CLIPPED_SHARE, ()),
    "silent": ("silence", SILENT_SHARE, ()),
    "wrong_duration": ("seconds_off", 0, ("stated_seconds", "seconds")),
    "with_unknown_tokens": ("unknown_tokens", 0, ("text",)),
    "too_long_for_ctc": ("too_long_for_ctc", 0, ("text", "seconds")),
}
_CHECKS = ("mismatched", "band_limited", "shared_audio")


def measure(clip: Clip) -> dict[str, Any]:
    """A clip's statistics, to be taken before any levelling.

    `clipping` is the share of samples at full scale. `silence` is the share of 20 ms frames that are
    40 dB below the loudest or below -70 dBFS. Both are None for stored features.
    """
    row, audio = clip.row, clip.audio
    off = seconds_off(row, clip.seconds)
    return ({"stated_seconds": row.seconds, "seconds_off": off} if off else {}) | {
        "id": row.id,
        "origin": row.origin,
        "text": row.text,
        "speaker": row.speaker,
        "seconds": round(clip.seconds, 4),
        "clipping": audio and round(np.count_nonzero(np.abs(audio.samples) >= _FULL_SCALE) / len(audio.samples), 5),
        "silence": audio and round(_silence(audio), 3),
    }


def seconds_off(row: Row, seconds: float) -> float:
    """How far the duration in the manifest is from the true one, or 0 if rounding could explain it."""
    off = 0 if row.seconds is None else round(abs(row.seconds - seconds), 4)
    return off if off > MISSTATED_SECONDS else 0


def write_report(
    folder: Path,
    statistics: Iterable[Mapping[str, Any]],
    rejected: Iterable[Rejected],
    samples: Sequence[tuple[str, np.ndarray, Audio | None]],
    plan: Mapping[str, Any],
    clips: Callable[[Callable[[Row], bool]], Iterable[Clip | Rejected]] = lambda _: (),
    checked: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Writes both files and returns what the JSON holds.

    `statistics` come from `measure`, with any of `split`, `tokens` and `unknown_tokens` (counts) and
    `too_long_for_ctc` added; they are read once, before `rejected`. `samples` are titled (frames, bins)
    spectrograms with their audio. `plan` may hold `padding_share` and the list of `shapes`. `clips` loads the rows
    that pass a test, for the page's players. `checked` is what `checks.check` found.
    """
    report: dict[str, Any] = (
        _summarise(statistics) | {name: [] for name in _CHECKS} | {"texts_checked": 0, **(checked or {})}
    )
    report["padding_share"] = plan.get("padding_share")
    report["shapes"] = len(plan["shapes"]) if "shapes" in plan else None
    report["rejected"] = [dataclasses.asdict(item) for item in rejected]
    report["duplicate_ids"] = sorted({r["id"] for r in report["rejected"] if r["reason"].startswith(DUPLICATE)})
    page = pages.render(
        "corpus.html",
        report=report,
        samples=list(threads.ahead(_shown, samples, _PLAYERS_AT_ONCE)),
        sounds=_sounds(report, clips),
    )
    files.write_json(folder / "report.json", report)
    files.write_text(folder / "report.html", page)
    return report


def _shown(sample: tuple[str, np.ndarray, Audio | None]) -> tuple[str, str, str | None]:
    title, logs_TF, audio = sample
    return title, pages.spectrogram_uri(logs_TF), audio.preview_uri() if audio else None


def _sounds(
    report: Mapping[str, Any], clips: Callable[[Callable[[Row], bool]], Iterable[Clip | Rejected]]
) -> dict[str, list[str | None]]:
    """For each list of findings, the audio of its first rows."""
    played = dict.fromkeys((*_FINDINGS, *_CHECKS), PLAYED) | {"mismatched": PLAYED_MISMATCHES}
    listed = {name: [(row["id"], row["origin"]) for row in report[name][:most]] for name, most in played.items()}
    wanted = set(itertools.chain(*listed.values()))
    found = {
        (clip.row.id, clip.row.origin): clip.audio.preview_uri()
        for clip in (clips(lambda row: (row.id, row.origin) in wanted) if wanted else ())
        if isinstance(clip, Clip) and clip.audio
    }
    return {name: list(map(found.get, rows)) if found else [] for name, rows in listed.items()}


def _silence(audio: Audio) -> float:
    size = min(audio.rate // 50, len(audio.samples))
    frames_TW = audio.samples[: len(audio.samples) // size * size].reshape(-1, size)
    centred_TW = frames_TW - (frames_TW @ np.full(size, 1 / size, np.float32))[:, None]  # an offset is silent too
    power_T = np.einsum("tw,tw->t", centred_TW, centred_TW) / size
    return float(np.mean(power_T < max(power_T.max() * 1e-4, 1e-7)))


def _summarise(statistics: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    by_split: dict[str, array.array] = collections.defaultdict(lambda: array.array("d"))
    by_speaker: dict[str, array.array] = collections.defaultdict(lambda: array.array("d"))
    findings: dict[str, list[dict[str, Any]]] = {name: [] for name in _FINDINGS}
    first_split: dict[int, str] = {}
    shared: dict[int, dict[str, Any]] = {}
    tokens = unknown_tokens = 0
    for clip in statistics:
        split = sys.intern(clip.get("split") or "train")
        by_split[split].append(clip["seconds"])
        if clip["speaker"]:
            by_speaker[clip["speaker"]].append(clip["seconds"])
        tokens += int(clip.get("tokens") or 0)
        unknown_tokens += int(clip.get("unknown_tokens") or 0)
        for name, (key, limit, others) in _FINDINGS.items():
            if (clip.get(key) or 0) > limit:
                findings[name].append({shown: clip[shown] for shown in ("id", "origin", *others, key)})
        words = hash(tuple(regex.findall(r"\w+", clip["text"].casefold())))
        if (first := first_split.setdefault(words, split)) != split:
            entry = shared.setdefault(words, {"text": clip["text"], "splits": [first]})
            entry["splits"] = sorted({*entry["splits"], split})
    seconds = np.concatenate([[], *by_split.values()])
    return {
        "clips": len(seconds),
        "hours": round(float(seconds.sum()) / 3600, 4),
        "seconds": _distribution(seconds) if len(seconds) else None,
        "splits": _totals(by_split),
        "speakers": _totals(by_speaker),
        "unknown_token_rate": unknown_tokens / tokens if tokens else None,
        "shared_texts": list(shared.values()),
        **{
            name: sorted(findings[name], key=operator.itemgetter(key), reverse=True)
            for name, (key, *_) in _FINDINGS.items()
        },
    }


def _totals(groups: Mapping[str, Sequence[float]]) -> list[dict[str, Any]]:
    largest_first = sorted(groups.items(), key=lambda group: -sum(group[1]))
    return [{"name": name, "clips": len(s), "hours": round(sum(s) / 3600, 4)} for name, s in largest_first]


def _distribution(seconds: np.ndarray) -> dict[str, Any]:
    counts, edges = np.histogram(seconds, bins=40, range=(0, seconds.max()))
    low, median, high = np.percentile(seconds, [0, 50, 100]).round(2).tolist()
    histogram = {"counts": counts.tolist(), "edges": edges.round(4).tolist()}
    return {"min": low, "median": median, "max": high, "histogram": histogram}
