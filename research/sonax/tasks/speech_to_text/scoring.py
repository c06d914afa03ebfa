"""A recogniser's scores on its dev split, during training."""

import collections
import itertools
from collections.abc import Callable

import numpy as np

from sonax import hosts
from sonax.audio.features import PCM_SCALE
from sonax.audio.wave import Audio
from sonax.corpus.store import Prepared
from sonax.evaluation.metrics import metric
from sonax.tasks.base import Task
from sonax.tasks.speech_to_text.prompts import Prompts
from sonax.tasks.speech_to_text.transcriber import Source, Transcriber


def scorer(task: Task, data: Prepared, examples: np.ndarray) -> Callable[[Transcriber], dict[str, float]]:
    """The recipe's `metrics` without beams, on at most `data.dev_most` examples, which the hosts share."""
    config, prompts, groups = task.config, Prompts(task), collections.defaultdict(list)
    metrics, stride = {name: metric(name) for name in config.metrics}, -(-len(examples) // max(config.data.dev_most, 1))
    for example in examples[::stride][hosts.index() :: hosts.count()].tolist():
        groups[prompts.asked_by(data.labels[example], config.decoding.language)].append(example)

    def source(example: int) -> Source:
        if "audio" in data.lengths:
            return Audio(data.get("audio", example) / np.float32(PCM_SCALE), config.features.rate)
        return data.get("features", example)

    def score(model: Transcriber) -> dict[str, float]:
        pairs = []
        for (language, kind), group in groups.items():
            found = model.transcripts(map(source, group), language=language, task=kind, beam=1)
            pairs += [(data.labels[example].text, result.text) for example, result in zip(group, found, strict=True)]
        pairs, scores = list(itertools.chain(*hosts.gather(pairs))), {}
        for name, each in metrics.items():
            counts = [count for pair in pairs if (count := each.statistics(*pair)) is not None]
            scores[name] = each.score(np.sum(counts, axis=0)) if counts else np.nan
        return scores

    return score
