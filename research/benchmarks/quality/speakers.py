"""A speaker classifier that shares nothing with the voices: one full-covariance Gaussian over each one's cepstra."""

import numpy as np
from scipy import fft, special, stats

import sonax


def voiced_cepstra(audio, rate):
    """Of the frames within about 20 dB of the loudest, without the level."""
    logs = sonax.fbank(audio.resample(rate).samples, rate)[:, 2:74]
    energy = special.logsumexp(logs, axis=1)
    return fft.dct(logs[energy > energy.max() - 5], norm="ortho")[:, 1:30]


class Classifier:
    def __init__(self, clips, rate):
        self.rate, frames = rate, {}
        for clip in clips:
            frames.setdefault(clip.row.speaker, []).append(voiced_cepstra(clip.audio, rate))
        pooled = {speaker: np.concatenate(parts) for speaker, parts in frames.items()}
        self.models = {speaker: stats.multivariate_normal(x.mean(0), np.cov(x.T)) for speaker, x in pooled.items()}

    def __call__(self, audio):
        cepstra = voiced_cepstra(audio, self.rate)
        return max(self.models, key=lambda speaker: self.models[speaker].logpdf(cepstra).mean())

    def accuracy(self, pairs):
        """The percentage of (audio, speaker) pairs that it gets right."""
        return round(100 * np.mean([self(audio) == speaker for audio, speaker in pairs]), 1)
