"""Mimi with its real weights, and WavTokenizer with random ones. transformers takes a clip at a time, unpadded."""

import functools
import tempfile

import numpy as np
import torch
import transformers as hf

import sonax
from sonax.tuning import rounding
from speed.timing import REAL_TIME, Row, in_turn, recordings


def compare(name, ours, peer, clips, **options):
    clips = [np.pad(clip, (0, -len(clip) % ours.hop)) for clip in clips]
    seconds, job = sum(map(len, clips)) / ours.rate, f"{name} {{}}, {len(clips)} clip{'s' * (len(clips) > 1)}"
    rounds = 11 if len(clips) == 1 else 3

    def encode(clips):
        return [peer.encode(torch.tensor(clip)[None, None], **options).audio_codes[0].T.numpy() for clip in clips]

    def decode(codes):
        return [peer.decode(torch.tensor(each.T)[None].long()).audio_values[0, 0].numpy() for each in codes]

    (our_time, codes), (their_time, theirs) = in_turn(
        [lambda: ours.encode(clips, ours.rate), lambda: encode(clips)], rounds
    )
    equal = (np.concatenate(codes) == np.concatenate(theirs)).mean()
    yield Row(
        job.format("encode"),
        REAL_TIME,
        seconds / our_time,
        {"transformers": seconds / their_time},
        f"{equal:.1%} of codes equal",
    )
    (our_time, audio), (their_time, theirs) = in_turn([lambda: ours.decode(codes), lambda: decode(codes)], rounds)
    error = max(abs(a.samples - b).max() for a, b in zip(audio, theirs, strict=True))
    yield Row(
        job.format("decode"),
        REAL_TIME,
        seconds / our_time,
        {"transformers": seconds / their_time},
        f"within {error:.0e}",
    )


def approximate(ours, peer, clips):
    """As the voices decode. Both sides use bfloat16 only on a CPU that has instructions for it."""
    codes, seconds = ours.encode(clips, ours.rate), sum(map(len, clips)) / ours.rate
    dtypes = ["float32", "bfloat16"] if rounding.pays() else ["float32"]

    def theirs(dtype):
        with torch.autocast("cpu", torch.bfloat16, enabled=dtype == "bfloat16"):
            found = [peer.decode(torch.tensor(each.T)[None].long()).audio_values[0, 0] for each in codes]
        return [samples.float().numpy() for samples in found]

    runs = [lambda: [ours.approximate().decode(each).samples for each in codes]]
    (our_time, audio), *found = in_turn(runs + [functools.partial(theirs, dtype) for dtype in dtypes], 3)
    exact = np.concatenate(found[0][1])
    rates = {f"transformers {dtype}": seconds / time for dtype, (time, _) in zip(dtypes, found, strict=True)}
    note = f"{(np.concatenate(audio) - exact).std() / exact.std():.1%} from the peer's float32, in RMS"
    return Row("Mimi decode, clip by clip, approximate", REAL_TIME, seconds / our_time, rates, note)


def rows(data):
    sonax.setup()  # Its allocator setting applies to both sides, and about doubles the speed of transformers' Mimi.
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    clips = recordings(data / "speech" / "librispeech" / "dev", 10, 24_000)
    ours, peer = sonax.load_codec("kyutai/mimi", 8), hf.MimiModel.from_pretrained("kyutai/mimi")
    for chosen in (clips[:1], clips):
        yield from compare("Mimi", ours, peer, chosen, num_quantizers=8)
    yield approximate(ours, peer, clips)
    for rate, ratios in ((40, [6, 5, 5, 4]), (75, [8, 5, 4, 2])):
        peer = hf.WavTokenizerModel(hf.WavTokenizerConfig(upsampling_ratios=ratios)).eval()
        latents = peer.encoder_model.encoder(torch.tensor(clips[0])[None, None])[0].T
        peer.encoder_model.encoder.layers[-1].conv.bias -= latents.mean(0)  # or every code would be a near tie
        peer.encoder_model.quantizer.codebook.embed.copy_(latents.std(0) * torch.randn(4096, 512))
        with tempfile.TemporaryDirectory() as folder:
            peer.save_pretrained(folder)
            ours = sonax.load_codec(folder)
        for chosen in (clips[:1], clips):
            yield from compare(f"WavTokenizer-{rate}", ours, peer, chosen)
