"""Writes features.npz: a synthetic clip and its features by kaldi-native-fbank and transformers."""

from pathlib import Path

import kaldi_native_fbank as knf
import numpy as np
from transformers import WhisperFeatureExtractor


def kaldi_fbank(pcm, rate):
    options = knf.FbankOptions()
    options.frame_opts.dither, options.frame_opts.samp_freq, options.mel_opts.num_bins = 0, rate, 80
    extractor = knf.OnlineFbank(options)
    extractor.accept_waveform(rate, pcm.astype(np.float32))
    extractor.input_finished()
    return np.stack([extractor.get_frame(i) for i in range(extractor.num_frames_ready)])


if __name__ == "__main__":
    time = np.arange(3333)
    noise = np.random.default_rng(0).normal(0, 40, len(time))
    pcm = (9000 * np.sin(time**2 / 4000) * np.hanning(len(time)) + noise + 700).astype(np.int16)
    arrays = {"pcm": pcm} | {f"fbank_{rate}": kaldi_fbank(pcm, rate) for rate in (8000, 16000, 22050)}
    for bins in (80, 128):
        whisper = WhisperFeatureExtractor(feature_size=bins)
        arrays[f"whisper_{bins}"] = whisper(pcm / 32768, sampling_rate=16000).input_features[0].T
    np.savez_compressed(Path(__file__).with_name("features.npz"), **arrays)
