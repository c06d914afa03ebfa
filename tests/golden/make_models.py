"""Writes transformers' outputs for the imported models. Needs the `bench` extra.

usage: make_models.py REAL_CLIP   (LibriSpeech's 19-198-0001 or any other real clip of over 10 s)
"""

import io
import json
import sys
from pathlib import Path

import numpy as np
import sentencepiece
import soundfile
import soxr
import torch
import transformers as hf

HERE = Path(__file__).parent
SAMPLE = HERE.parents[1] / "data" / "sample"
torch.set_grad_enabled(False)


def read(path, rate):
    samples, own = soundfile.read(path, dtype="float32")
    return samples if own == rate else soxr.resample(samples, own, rate)


def sample_clips(count, rate):
    return [read(path, rate) for path in sorted((SAMPLE / "audio").iterdir())[:count]]


def randomised(model, std):
    """Norm scales and biases too, since ones and zeros hide mistakes."""
    torch.manual_seed(0)
    for name, tensor in model.state_dict().items():
        if tensor.is_floating_point() and "embed_positions" not in name:
            tensor.copy_(std * torch.randn_like(tensor) + ("norm.weight" in name or "original0" in name))
    return model.eval()


def mimi(real_clip):
    model, found = hf.MimiModel.from_pretrained("kyutai/mimi"), {"real_name": Path(real_clip).name}
    clips = {"short": sample_clips(1, 24_000)[0], "long": np.concatenate(sample_clips(4, 24_000))}
    for name, clip in (clips | {"real": read(real_clip, 24_000)}).items():
        whole = torch.tensor(np.pad(clip, (0, -len(clip) % 1920)))[None, None]
        codes = model.encode(whole, num_quantizers=8).audio_codes
        found[f"{name}_codes"] = codes[0].T.numpy().astype(np.int16)
        found[f"{name}_audio"] = model.decode(codes).audio_values[0, 0, ::53].numpy()
    np.savez_compressed(HERE / "mimi.npz", **found)


def t5():
    text, found = "warm piano, slow tempo and a soft voice that is heard from very far away in the rain", {}
    config = hf.UMT5Config(vocab_size=50, d_model=16, d_kv=8, d_ff=24, num_layers=2, num_heads=3)
    umt5 = randomised(hf.UMT5EncoderModel(config), 0.3)
    umt5.save_pretrained(HERE / "umt5")
    found["umt5_ids"] = ids = np.random.default_rng(0).integers(2, 50, 150)
    found["umt5"] = umt5(torch.tensor(ids)[None]).last_hidden_state[0].numpy()
    first = torch.tensor([[1] + [0] * 149])
    found["umt5_empty"] = umt5(first, attention_mask=first).last_hidden_state[0].numpy()
    for name in ("google-t5/t5-small", "google/flan-t5-small"):
        ids = hf.AutoTokenizer.from_pretrained(name)(text, return_tensors="pt").input_ids
        found[f"{Path(name).name}_ids"] = ids[0].numpy()
        found[Path(name).name] = hf.T5EncoderModel.from_pretrained(name)(ids).last_hidden_state[0].numpy()
    np.savez_compressed(HERE / "t5.npz", text=text, **found)


def pieces(size, **ids):
    model = io.BytesIO()
    lines = (SAMPLE / "sentences.txt").read_text().lower().splitlines()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines), model_writer=model, vocab_size=size, minloglevel=2, **ids
    )
    return model.getvalue(), sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())


def speech2text():
    folder, sides = HERE / "speech2text", {"layers": 2, "ffn_dim": 24, "attention_heads": 2}
    sizes = {f"{side}_{key}": value for side in ("encoder", "decoder") for key, value in sides.items()}
    config = hf.Speech2TextConfig(
        vocab_size=60, d_model=16, conv_channels=12, max_target_positions=24, tie_word_embeddings=False, **sizes
    )
    model = randomised(hf.Speech2TextForConditionalGeneration(config), 0.3)
    model.lm_head.weight[1] = 0  # never the padding id, which transformers would give no position
    model.save_pretrained(folder)
    proto, processor = pieces(60, bos_id=0, pad_id=1, eos_id=2, unk_id=3)
    (folder / "sentencepiece.bpe.model").write_bytes(proto)
    (folder / "vocab.json").write_text(json.dumps({processor.id_to_piece(i): i for i in range(60)}))
    features = hf.Speech2TextFeatureExtractor()(sample_clips(1, 16_000), sampling_rate=16_000, return_tensors="pt")
    ids = model.generate(features.input_features, max_length=24, num_beams=1)
    logits = model(features.input_features, decoder_input_ids=ids).logits[0]
    text = processor.decode(ids[0].tolist())
    np.savez_compressed(
        folder / "expected.npz", features=features.input_features[0], ids=ids[0], logits=logits, text=text
    )


def wav2vec2(shape):
    folder, large = HERE / f"wav2vec2-{shape}", shape == "large"
    letters = "abcdefghijklmnopqrstuvwxyz'"
    symbols = [*letters, "|", "[UNK]", "[PAD]"] if large else ["<pad>", "<unk>", "|", *letters.upper()]
    blank, unknown = ("[PAD]", "[UNK]") if large else ("<pad>", "<unk>")
    config = hf.Wav2Vec2Config(
        vocab_size=len(symbols),
        pad_token_id=symbols.index(blank),
        hidden_size=16,
        intermediate_size=24,
        num_hidden_layers=2,
        num_attention_heads=2,
        conv_dim=[6, 8, 8],
        conv_kernel=[10, 9, 8],
        conv_stride=[5, 8, 8],
        num_conv_pos_embeddings=7 if large else 8,
        num_conv_pos_embedding_groups=2,
        conv_bias=large,
        feat_extract_norm="layer" if large else "group",
        do_stable_layer_norm=large,
    )
    model = randomised(hf.Wav2Vec2ForCTC(config), 0.3)
    model.lm_head.bias[symbols.index(unknown)] = -20  # transformers would write its name
    model.save_pretrained(folder)
    (folder / "vocab.json").write_text(json.dumps({symbol: index for index, symbol in enumerate(symbols)}))
    special = {"pad_token": blank, "unk_token": unknown, "bos_token": None, "eos_token": None}
    tokenizer = hf.Wav2Vec2CTCTokenizer(folder / "vocab.json", **special)
    processor = hf.Wav2Vec2Processor(hf.Wav2Vec2FeatureExtractor(), tokenizer)
    processor.save_pretrained(folder)
    found = {}
    for name, clip in zip(("long", "short"), sample_clips(2, 16_000), strict=True):
        found[f"{name}_count"] = count = 9_001 if name == "long" else 4_319
        inputs = processor(clip[4000 : 4000 + count], sampling_rate=16_000, return_tensors="pt").input_values
        found[name] = logits = model(inputs).logits[0]
        found[f"{name}_text"] = processor.decode(logits.argmax(-1))
    np.savez_compressed(folder / "expected.npz", **found)


def musicgen(channels):
    folder, streams = HERE / f"musicgen{channels}", 3 * channels
    codec = hf.EncodecConfig(
        target_bandwidths=[1.2],
        sampling_rate=8000,
        hidden_size=8,
        num_filters=2,
        upsampling_ratios=[5, 4, 4],
        codebook_size=16,
        use_causal_conv=channels == 2,
        use_conv_shortcut=channels == 2,
        num_residual_layers=channels,
    )
    decoder = hf.MusicgenDecoderConfig(
        vocab_size=16,
        hidden_size=16,
        ffn_dim=24,
        num_hidden_layers=2,
        num_attention_heads=2,
        num_codebooks=streams,
        audio_channels=channels,
        pad_token_id=16,
        bos_token_id=16,
        decoder_start_token_id=16,
        max_position_embeddings=256,
    )
    text = hf.T5Config(vocab_size=60, d_model=8, d_kv=4, d_ff=12, num_layers=1, num_heads=2)
    config = hf.MusicgenConfig(text_encoder=text, audio_encoder=codec, decoder=decoder)
    model = randomised(hf.MusicgenForConditionalGeneration(config), 0.5)
    model.save_pretrained(folder)
    proto, processor = pieces(60, pad_id=0, eos_id=1, unk_id=2, bos_id=-1)
    (folder / "spiece.model").write_bytes(proto)

    decoded, decode = [], model.audio_encoder.decode
    model.audio_encoder.decode = lambda codes, **options: decoded.append(codes) or decode(codes, **options)
    ids = torch.tensor([[*processor.encode("a slow tune"), 1]])
    model.generation_config.update(pad_token_id=16, bos_token_id=16, decoder_start_token_id=16)
    audio = model.generate(
        input_ids=ids, attention_mask=torch.ones_like(ids), do_sample=False, guidance_scale=3.0, max_new_tokens=152
    )
    codes = torch.stack([side[0, 0].T for side in decoded], dim=-1).flatten(1)
    found = {"codes": codes, "audio": audio[0, :, ::7].T}
    for name, count in (("long", 1003), ("short", 5)):
        found[name] = clip = sample_clips(1, 8000)[0][4000 : 4000 + count]
        found[f"{name}_codes"] = model.audio_encoder.encode(torch.tensor(clip)[None, None]).audio_codes[0, 0].T
    np.savez_compressed(folder / "expected.npz", **found)


def whisper():
    model = hf.WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")
    processor = hf.WhisperProcessor.from_pretrained("openai/whisper-tiny")

    def heard(clips, **options):
        features = processor(clips, sampling_rate=16_000, return_tensors="pt").input_features
        return model.generate(features, **options)

    clips = sample_clips(6, 16_000)
    stamped = heard([np.concatenate(clips)], language="en", return_timestamps=True, return_segments=True)
    segments = [
        (float(s["start"]), float(s["end"]), processor.decode(s["tokens"], skip_special_tokens=True).strip())
        for s in stamped["segments"][0]
    ]
    texts = [text.strip() for text in processor.batch_decode(heard(clips[:3], language="en"), skip_special_tokens=True)]
    (HERE / "whisper.json").write_text(json.dumps({"texts": texts, "segments": segments}, indent=1) + "\n")


if __name__ == "__main__":
    mimi(sys.argv[1])
    t5()
    speech2text()
    wav2vec2("base")
    wav2vec2("large")
    musicgen(1)
    musicgen(2)
    whisper()
