import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sonax import InputError, config
from sonax.tasks import task_for


def parsed(*overrides, recipe="voice-small"):
    return task_for(config.merge(config.read_recipe(recipe), config.parse_overrides(overrides))).config


def test_overrides_are_typed_and_recipes_extend_one_another():
    recipe = parsed("train.learning_rate=1e-6", "sampling.speaker=19", recipe="voice-finetune")
    assert (recipe.train.learning_rate, recipe.sampling.speaker, recipe.model.aligned) == (1e-6, "19", True)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.stpes=1", "did you mean 'train.steps'"),
        ("model.decoder.layer=1", "did you mean 'model.decoder.layers'"),
        ("task=text_to_audi", "did you mean 'text_to_audio'"),
        ("train.steps=many", "train.steps: .*integer"),
        ("train.steps=0", "steps must be positive"),
        ("train.clip=.nan", "finite"),
        ("train.steps", "key=value"),
        ("a=[", "not valid YAML"),
        ("a=!!python/object/apply:os.getcwd []", "not valid YAML"),
        ("a=" + "[" * 900, "too deeply nested"),
    ],
)
def test_mistakes_are_named(override, message):
    with pytest.raises(InputError, match=message):
        parsed(override)


def test_a_mistyped_or_circular_recipe(tmp_path):
    with pytest.raises(InputError, match="did you mean 'voice-small'"):
        config.read_recipe("voice-smal")
    (tmp_path / "a.yaml").write_text("extends: a.yaml")
    with pytest.raises(InputError, match="extends itself"):
        config.read_recipe(tmp_path / "a.yaml")


@given(
    st.sampled_from(["train", "train.steps", "model.decoder.heads", "task", "text.kind", "a..b"]),
    st.text("[]{}:,&*!-.01ae '\"\n\0", max_size=12),
)
def test_any_override_gives_a_recipe_or_a_clear_error(key, value):
    with contextlib.suppress(InputError):
        assert parsed(f"{key}={value}").train.steps > 0
