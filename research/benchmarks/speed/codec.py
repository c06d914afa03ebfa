"""Mimi with its real weights, and WavTokenizer with random ones. transformers takes a clip at a time, unpadded."""

import functools
import tempfile

import numpy as np
import torch
import transformers as hf

import sonax
from speed.timing import REAL_TIME, Row, in_turn, recordings


def compare(name, ours, peer, clips, **options):
    clips = [np.pad(clip, (0, -len(clip) % ours.hop)) for clip in clips]
    seconds, job = sum(map(len, clips)) / ours.rate, f"{name} {{}}, {len(clips)} clip{'s' * (len(clips) > 1)}"
    repeats = 4 if len(clips) == 1 else 2

    def encode(clips):
        return [peer.encode(torch.tensor(clip)[None, None], **options).audio_codes[0].T.numpy() for clip in clips]

    def decode(codes):
        return [peer.decode(torch.tensor(each.T)[None].long()).audio_values[0, 0].numpy() for each in codes]

    (our_time, codes), (their_time, theirs) = in_turn(
        [lambda: ours.encode(clips, ours.rate), lambda: encode(clips)], repeats
    )
    equal = (np.concatenate(codes) == np.concatenate(theirs)).mean()
    yield Row(
        job.format("encode"),
        REAL_TIME,
        seconds / our_time,
        {"transformers": seconds / their_time},
        f"{equal:.1%} of codes equal",
    )
    (our_time, audio), (their_time, theirs) = in_turn([lambda: ours.decode(codes), lambda: decode(codes)], repeats)
    error = max(abs(a.samples - b).max() for a, b in zip(audio, theirs, strict=True))
    yield Row(
        job.format("decode"),
        REAL_TIME,
        seconds / our_time,
        {"transformers": seconds / their_time},
        f"within {error:.0e}",
    )


def approximate(ours, peer, clips):
    """As the voices decode, against the peer in both types."""
    codes, seconds = ours.encode(clips, ours.rate), sum(map(len, clips)) / ours.rate

    def theirs(narrow):
        with torch.autocast("cpu", torch.bfloat16, enabled=narrow):
            found = [peer.decode(torch.tensor(each.T)[None].long()).audio_values[0, 0] for each in codes]
        return [samples.float().numpy() for samples in found]

    def decode(distilled):
        return [ours.approximate(distilled=distilled).decode(each).samples for each in codes]

    runs = in_turn([functools.partial(run, flag) for run in (theirs, decode) for flag in (False, True)], 2)
    rates, exact = [seconds / time for time, _ in runs], np.concatenate(runs[0][1])
    errors = [(np.concatenate(found) - exact).std() / exact.std() for _, found in runs]
    peers = {"transformers float32": rates[0], "transformers bfloat16": rates[1]}
    for name, rate, error in zip(("rounded", "rounded and distilled"), rates[2:], errors[2:], strict=True):
        note = f"{rate / rates[0]:.1f}x the peer's float32, and {error:.1%} from it"
        note += f"; its bfloat16 is {errors[1]:.1%} from it"
        yield Row(f"Mimi decode, clip by clip, {name}", REAL_TIME, rate, peers, note)


def rows(data):
    sonax.setup()  # Its allocator setting applies to both sides, and about doubles the speed of transformers' Mimi.
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    clips = recordings(data / "speech" / "librispeech" / "dev", 10, 24_000)
    ours, peer = sonax.load_codec("kyutai/mimi", 8), hf.MimiModel.from_pretrained("kyutai/mimi")
    for chosen in (clips[:1], clips):
        yield from compare("Mimi", ours, peer, chosen, num_quantizers=8)
    yield from approximate(ours, peer, clips)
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
