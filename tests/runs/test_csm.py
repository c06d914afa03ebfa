"""CSM against transformers, on the tiny random model of golden/make_csm.py."""

import json
import shutil

import jax
import numpy as np
import pytest

import sonax
from sonax.checkpoints.tensors import Tensors, save_tensors
from sonax.corpus.store import Prepared
from sonax.layers.positions import Span
from sonax.models.csm import AUDIO
from sonax.runs.load import read_model
from sonax.tasks.csm import turns

GREEDY = {"temperature": 0, "seconds": 12 / 12.5}


@pytest.fixture(scope="module")
def model(golden):
    return sonax.load(golden / "csm")


@pytest.fixture(scope="module")
def expected(golden):
    return dict(np.load(golden / "csm" / "expected.npz"))


def test_logits_and_loss_match_transformers(model, expected):
    ids = turns.encode(model.tokenizer, enumerate(expected["texts"][:2]))
    spoken = zip(ids, np.split(expected["codes"], [9]), strict=True)
    tokens_T, codes_TK = turns.Steps.join([turns.Steps.of(model.config.model, *turn) for turn in spoken])
    assert tokens_T.tolist() == [AUDIO if token in (2, 3) else token for token in expected["ids"]]
    chosen_1N, segments_1T = np.flatnonzero(tokens_T == AUDIO)[None], np.ones((1, len(tokens_T)), np.int32)
    batch = {"tokens": tokens_T[None], "codes": codes_TK[None], "segments": segments_1T, "chosen": chosen_1N}

    @jax.jit
    def forward(batch):
        logits = model.module(batch["tokens"], batch["codes"], Span.of(batch["segments"]), batch["chosen"])
        return *logits, model.task.loss(model.module, batch).means()

    first, rest, losses = forward(batch | {"weights": np.ones(chosen_1N.shape, np.float32)})
    np.testing.assert_allclose(first[0], expected["first"], atol=1e-4)
    np.testing.assert_allclose(rest[0], expected["rest"], atol=1e-4)
    np.testing.assert_allclose([losses["loss"], losses["depth_loss"]], [expected["loss"], expected["depth_loss"]], 1e-6)


def test_a_greedy_reply_matches_transformers_whole_and_streamed(model, expected, sample_clips, tmp_path):
    *said, text = expected["texts"].tolist()
    clips = [sonax.Audio(c.resample(24_000).samples[: n * 1920], 24_000) for c, n in zip(sample_clips, (9, 7))]  # noqa: B905
    earlier = list(zip(("ann", "bo"), said, clips, strict=True))
    reply = model.generate(text, turns=earlier, speaker="ann", **GREEDY)
    np.testing.assert_array_equal(reply.codes, expected["reply"])
    np.testing.assert_allclose(reply.samples[::53], expected["audio"], atol=1e-4 * abs(expected["audio"]).max())
    chunks = list(model.stream(text, turns=earlier, **GREEDY))
    assert len(chunks) > 2
    np.testing.assert_allclose(np.concatenate([chunk.samples for chunk in chunks]), reply.samples, atol=1e-4)

    for number, clip in enumerate(clips):
        clip.save(tmp_path / f"{number}.wav")
    rows = [{"audio": f"{number}.wav", "text": said[number], "speaker": "10"[number]} for number in range(2)]
    (tmp_path / "talk.jsonl").write_text("\n".join(map(json.dumps, rows)))
    options = model.options(turns=tmp_path / "talk.jsonl")
    assert options.speaker == 1
    assert [model.tokenizer.decode(t.tokens_T[t.tokens_T != AUDIO]) for t in options.earlier] == [
        f"[1]{said[0]}",
        f"[0]{said[1]}",
    ]


def test_a_frame_of_the_end_code_ends_a_turn(model):
    heads = model.module.first.kernel, model.module.depth.kernel
    saved = [head[...] for head in heads]
    for head in heads:
        head[...] = jax.numpy.zeros(head.shape)
    try:
        earlier = [(0, "x" * 70, sonax.Audio(np.ones(9 * 1920, np.float32), 24_000))]
        speech = model.generate("Hi.", turns=earlier, top_p=1e-6, **GREEDY)  # of equal logits, that keeps the first
    finally:
        for head, value in zip(heads, saved, strict=True):
            head[...] = value
    assert (speech.stop_reason, len(speech.codes)) == ("end", 0)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"speaker": "ann"}, "unknown speaker"),
        ({"voice": "a.wav"}, "as an earlier turn"),
        ({"guidance": 2}, "CSM takes no"),
        ({"text": "q" * 2100}, "fills the model's context of 2048"),
    ],
)
def test_refusals(model, settings, cause):
    with pytest.raises(sonax.InputError, match=cause):
        model.generate(**{"text": "Hello."} | settings)


def test_the_published_layout_is_read_and_written_back(golden, tmp_path):
    """Sesame's repository has two sets of weights and an older form of config. Here its two tables differ too."""
    tensors, (folder, out) = dict(Tensors(golden / "csm")), (tmp_path / "csm", tmp_path / "out")
    shutil.copytree(golden / "csm", folder)
    tables = "backbone_model.embed_tokens.embed_audio_tokens.weight", "depth_decoder.model.embed_tokens.weight"
    table = next(tensors[name] for name in tables if name in tensors)
    tensors |= {tables[0]: table, tables[1]: -table}
    save_tensors(folder / "transformers-00001-of-00001.safetensors", tensors)
    save_tensors(folder / "model.safetensors", {"backbone.norm.scale": np.ones(16)})
    index = {"weight_map": dict.fromkeys(tensors, "transformers-00001-of-00001.safetensors")}
    (folder / "transformers.safetensors.index.json").write_text(json.dumps(index))
    raw = json.loads((folder / "config.json").read_text())
    for part in raw, raw["depth_decoder_config"]:
        part["rope_scaling"] = part.pop("rope_parameters")
        part["rope_theta"] = part["rope_scaling"].pop("rope_theta")
    (folder / "config.json").write_text(
        json.dumps(raw | {"transformers_weights": "transformers.safetensors.index.json"})
    )

    stored = read_model(folder)
    assert stored.task.recipe["model"] == read_model(golden / "csm").task.recipe["model"] | {"tied": False}
    sonax.export(folder, out, format="transformers")
    np.testing.assert_equal(dict(Tensors(out)), tensors)
    written = json.loads((out / "config.json").read_text())
    assert "transformers_weights" not in written and not written["tie_codebooks_embeddings"]
    assert written["depth_decoder_config"] == raw["depth_decoder_config"]
    assert (out / "chat_template.jinja").read_text() == (folder / "chat_template.jinja").read_text()


@pytest.mark.slow
def test_lora_trains_on_sampled_frames_and_keeps_the_speakers(golden, tiny_corpus, tmp_path):
    codec = [f"codec.name={golden / 'csm'}", "codec.codebooks=4"]
    data = sonax.prepare("csm-lora", tiny_corpus, tmp_path / "data", [*codec, "data.dev_share=0"])
    sizes = ["batching.row_frames=48", "train.steps=3", "train.log_every=1", "train.learning_rate=0.003"]
    sonax.train("csm-lora", data, tmp_path / "run", [*sizes, "depth_share=0.125"], init=golden / "csm")
    logged = [json.loads(line) for line in (tmp_path / "run" / "metrics.jsonl").read_text().splitlines()]
    assert logged[-1]["backbone_loss"] < logged[0]["backbone_loss"]

    task, weights = read_model(tmp_path / "run")
    assert task.metadata["speakers"] == {"a": 0, "b": 1}
    assert all(weights[f"{stack}.layers.0.mlp.up.lora.lora_b"].any() for stack in ("backbone", "depth.stack"))
    prepared = Prepared(data)
    batches = task.batches(prepared, prepared.split("train"), train=True, row_multiple=1)
    rows, shape = batches.plan.batch(0).rows, batches.plan.batch(0).shape
    first, second = batches.gather(rows, shape, 0), batches.gather(rows, shape, 1)
    assert first["chosen"].shape[1] == 6 and (first["chosen"] != second["chosen"]).any()
    assert (np.take_along_axis(first["tokens"], first["chosen"], 1) == AUDIO)[first["weights"] > 0].all()
    np.testing.assert_allclose(first["weights"].sum(1), (first["tokens"] == AUDIO).sum(1), rtol=1e-6)
    label, example = prepared.labels[rows[0][0]], first["segments"][0] == 1
    text = task.tokenizers["text"].decode(first["tokens"][0, example & (first["tokens"][0] != AUDIO)])
    assert text == f"[{'ab'.index(label.speaker)}]{label.text}"
    frames = first["codes"][0, example & (first["tokens"][0] == AUDIO)]
    np.testing.assert_array_equal(frames, [*prepared.get("codes", rows[0][0]), [0] * 4])
