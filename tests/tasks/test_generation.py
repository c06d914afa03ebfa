import functools

import jax
import numpy as np
import pytest

import sonax
from sonax.corpus.store import Prepared
from sonax.tasks.audio.speech import Sample
from sonax.tuning.compiled import compiled

TEXTS = ["we thank", "a", "the baker would"]


def changed(task, sections):
    return type(task)(task.recipe | sections, task.tokenizers, task.metadata)


@pytest.fixture(scope="module")
def models(tiny):
    return {name: sonax.load(tiny.run(name)) for name in ("voice", "song", "joint")}


@pytest.mark.parametrize("name", ["voice", pytest.param("song", marks=pytest.mark.slow), "joint"])
def test_tokens_are_the_same_alone_in_a_batch_and_streamed(models, name):
    model, options = models[name], {"seed": 3, "attempts": 1}
    for text, together in zip(TEXTS, model.generate(TEXTS, **options), strict=True):
        np.testing.assert_array_equal(model.generate(text, **options).codes, together.codes)
    queued = model.generate([*TEXTS, "we", *TEXTS[::-1], "baker"], batch=4, **options)
    np.testing.assert_array_equal(queued[2].codes, together.codes)
    np.testing.assert_array_equal(queued[4].codes, together.codes)
    chunks = list(model.stream(TEXTS[-1], **options))
    np.testing.assert_array_equal(chunks[-1].codes, together.codes)
    np.testing.assert_allclose(
        np.concatenate([chunk.samples for chunk in chunks]), together.samples, rtol=1e-4, atol=1e-3
    )
    assert not np.array_equal(model.generate(TEXTS[-1], seed=4, attempts=1).codes, together.codes)


@pytest.mark.parametrize("name", ["voice", "song", "joint"])
def test_greedy_codes_are_those_that_the_training_pass_likes_best(tiny, models, name, monkeypatch):
    """Cached decoding against the full forward pass: no other last code has a lower training loss."""
    model, data = models[name], Prepared(tiny.data(name))
    task, label = model.task, data.labels[(example := data.split("dev")[0])]
    options = (
        {"tags": label.tags, "tags_guidance": 1}
        if name == "song"
        else {"speaker": label.speaker}
        if name == "voice"
        else {}
    )
    planned = []
    if name == "voice":
        schedule = model._schedule
        monkeypatch.setattr(model, "_schedule", lambda *given: planned.append(schedule(*given)) or planned[-1])
    codes = model.generate(label.text, temperature=0, guidance=1, attempts=1, **options).codes
    frames = len(codes) if name != "voice" else round(float(planned[0][0].sum()))
    arrays = {"codes": codes[:frames].copy()} | ({"durations": planned[0][0]} if planned else {})
    get = data.get
    data.lengths["codes"][example] = frames
    data.get = lambda array, number: arrays[array] if array in arrays else get(array, number)
    feed = task.batches(data, np.array([example]), train=False, row_multiple=1)
    loss = functools.partial(compiled(task.loss), model.module)

    def cost(code):
        """Of a last code, without what it makes the next step cost."""
        arrays["codes"][-1, -1] = code
        batch = feed.gather(feed.plan.batch(0).rows, feed.plan.batch(0).shape, 0)
        if name == "joint":
            batch["targets"][batch["targets"] == model.joint.end_id] = -100
        return float((found := loss(batch)).parts.get("code_loss", found.total))

    assert frames > 3 and np.argmin([cost(code) for code in range(16)]) == codes[frames - 1, -1]


@pytest.mark.parametrize("name", ["voice", "song", "joint", pytest.param("asr", marks=pytest.mark.slow)])
def test_a_batchs_loss_is_the_sum_of_its_examples_alone(tiny, name):
    model, data = sonax.load(tiny.run(name)), Prepared(tiny.data(name))
    one_row = {} if name == "asr" else {"batching": {"row_frames": 512, "frames_per_batch": 1024}}
    task, examples = changed(model.task, one_row), data.split("train")[[0, 5]]
    loss = functools.partial(compiled(lambda module, batch: task.loss(module, batch)[:2]), model.module)

    def of(chosen):
        feed = task.batches(data, chosen, train=False, row_multiple=1 if one_row else 2)
        (batch,) = feed.numpy(start=0, stop=1, host=0, hosts=1)
        assert not one_row or batch["segments"].max() == len(chosen)
        return np.array(jax.device_get(loss(batch)))

    np.testing.assert_allclose(of(examples), of(examples[:1]) + of(examples[1:]), rtol=1e-5)


def test_long_text_keeps_every_word_in_order_with_its_time(models):
    text = "We thank the baker. " * 3 + "\n\nThe baker would thank the baker, and we would thank the baker."
    speech = models["voice"].generate(text, attempts=1)
    assert [word.text for word in speech.words] == text.lower().replace(".", "").replace(",", "").split()
    times = [time for word in speech.words for time in word[1:]]
    assert times == sorted(times) and 0.5 * speech.seconds < times[-1] <= speech.seconds
    slow = models["voice"].generate(text, speed=0.5, attempts=1)
    assert slow.words[0].end == pytest.approx(2 * speech.words[0].end, rel=1e-3)


def test_unknown_characters_are_replaced_or_left_out_and_reported(models, caplog):
    odd, plain = (models["voice"].generate(text, temperature=0, attempts=1) for text in ("thé ☃ baker", "the baker"))
    np.testing.assert_array_equal(odd.codes, plain.codes)
    assert "☃" in odd.unknown and "☃" in caplog.text
    with pytest.raises(sonax.InputError, match="nothing to say.*☃"):
        models["voice"].generate("☃")


def test_a_row_may_not_end_early_and_is_cut_if_it_never_ends(tiny):
    model, lengths = sonax.load(tiny.run("voice")), {}
    for bias, reason in ((1e3, "end"), (-1e3, "length")):
        model.module.end.bias[...] = jax.numpy.array([bias])
        speech = model.generate("the baker")
        assert speech.stop_reason == reason and speech.seconds >= speech.words[-1].end
        lengths[reason] = speech.seconds
    assert lengths["length"] - lengths["end"] == pytest.approx(0.4)


def test_a_failed_sentence_is_sampled_again_and_reported_if_it_still_fails(models, monkeypatch, caplog):
    fine, stuck = np.random.default_rng(0).integers(16, size=(20, 3)), np.ones((400, 3), int)

    def scripted(requests, options):
        return {
            r: Sample(stuck, True) if r.text == "a" else Sample(fine, r.attempt or r.text == "we") for r in requests
        }

    monkeypatch.setattr(models["voice"], "_samples", scripted)
    assert [s.stop_reason for s in models["voice"].generate(["we", "the", "a"])] == ["end", "end", "loop"]
    assert caplog.text.count("did not end by itself") == 1


def test_each_condition_is_guided_apart_and_a_negative_replaces_the_empty_one(models):
    def codes(**options):
        return models["song"].generate("the baker", tags="voice a", seconds=0.3, **options).codes.tolist()

    unguided = codes(guidance=1, tags_guidance=1)
    assert codes(guidance=1, tags_guidance=50, negative="voice a") == unguided
    assert codes(guidance=1, tags_guidance=50) != unguided != codes(guidance=50, tags_guidance=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"speaker": "aa"}, "did you mean 'a'"),
        ({"tags": "x"}, "no tags"),
        ({"temprature": 1}, "temperature"),
        ({"top_p": 0}, "top_p"),
    ],
)
def test_wrong_options_are_named(models, options, message):
    with pytest.raises(sonax.InputError, match=message):
        models["voice"].generate("the", **options)


def test_only_a_depth_head_can_leave_codebooks_undrawn(models):
    options = {"seed": 1, "fine_temperature": 5, "attempts": 1}
    drawn, averaged = (models["voice"].generate("the baker", drawn_codebooks=n, **options).codes for n in (0, 1))
    assert drawn[0, 0] == averaged[0, 0] and not np.array_equal(drawn[:4, 1:], averaged[:4, 1:])
    for name in ("song", "joint"):
        with pytest.raises(sonax.InputError, match="drawn_codebooks"):
            models[name].generate("the", drawn_codebooks=1)


def test_text_and_tags_are_hidden_apart_and_only_in_training(tiny, models):
    task, data = changed(models["song"].task, {"loss": {"hide": 0.3}}), Prepared(tiny.data("song"))
    for train, share in ((True, 0.3), (False, 0.0)):
        feed, hidden = task.batches(data, data.split("train"), train=train, row_multiple=1), []
        for step in range(60):
            batch = feed.gather((planned := feed.plan.batch(step)).rows, planned.shape, step)
            for row, examples in enumerate(planned.rows):
                numbers = range(1, len(examples) + 1)
                hidden += [[n not in batch[f"{name}_shown"][row] for name in ("text", "tags")] for n in numbers]
        assert [*np.mean(hidden, 0), np.all(hidden, 1).mean()] == pytest.approx([share, share, share**2], abs=0.06)
