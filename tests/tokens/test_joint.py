import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sonax.errors import InputError
from sonax.text import TextConfig, build_tokenizer
from sonax.tokens.joint import JointTokenizer

BPE = build_tokenizer(TextConfig(kind="bpe", size=17), ["a <EOS> b"])
# a is 0 and b is 1, so <PAD>, <BOS>, <EOS> and <AUDIO_START> are appended as 2 to 5, and audio starts at 6.
LETTERS = build_tokenizer(TextConfig(kind="charfile"), ["ab"])
ONE, TWO = JointTokenizer(LETTERS, 10), JointTokenizer(LETTERS, 10, codebooks=2)


def test_layout():
    assert (TWO.input_size, TWO.output_size, TWO.end_id) == (26, 21, 20)
    assert TWO.prompt("ba").tolist() == TWO.prompt([1, 0]).tolist() == [3, 1, 0, 5]
    assert TWO.encode("ba", [[0, 1], [9, 9]]).tolist() == [3, 1, 0, 5, 6, 17, 15, 25, 4]


def test_control_ids_of_the_text_tokenizer_are_used():
    joint = JointTokenizer(BPE, 4096)
    assert (joint.input_size, joint.output_size) == (17 + 4096, 4097)
    assert joint.encode("", [3]).tolist() == [2, 4, 20, 3]
    assert joint.example("", [3])[1].tolist() == [-100, 3, 4096]


def test_batches_pad_and_cut():
    inputs, targets = ONE.batch([("a", [4]), ("ab", [7, 8, 9])], context=6)
    assert inputs.tolist() == [[3, 0, 5, 10, 2, 2], [3, 0, 1, 5, 13, 14]]
    assert targets.tolist() == [[-100, -100, 4, 10, -100, -100], [-100, -100, -100, 7, 8, 9]]


@given(st.text("ab <EOS>"), st.integers(1, 4096), st.integers(1, 4), st.integers(0, 2**32))
def test_every_code_round_trips(text, size, codebooks, seed):
    joint = JointTokenizer(BPE, size, codebooks)
    codes = np.random.default_rng(seed).permuted(np.tile(np.arange(size, dtype=np.uint16), (codebooks, 1)), axis=1)
    np.testing.assert_array_equal(joint.decode(joint.encode(text, codes.T)), codes.T)


@pytest.mark.parametrize("transform", [lambda function: function, jax.jit])
def test_the_output_space_round_trips(transform):
    outputs = np.arange(21).reshape(3, 7)
    inputs = transform(TWO.to_input)(outputs)
    assert inputs.ravel().tolist() == [*range(6, 26), 4]
    np.testing.assert_array_equal(transform(TWO.to_output)(inputs), outputs)


def test_a_typed_eos_stays_text():
    ids = JointTokenizer(BPE, 8).prompt("a <EOS> b")
    assert BPE.token_id("<EOS>") not in ids
    assert BPE.decode(ids) == "a <EOS> b"


def test_decoding_stops_at_the_end_and_drops_an_unfinished_frame():
    assert ONE.decode([3, 5, 7, 4, 0, 8]).tolist() == [[1]]
    assert TWO.decode([5, 6, 17, 7]).tolist() == [[0, 1]]
    assert ONE.decode([3, 5, 4]) is ONE.decode([3, 5]) is None


@pytest.mark.parametrize(
    ("ids", "cause"),
    [([3, 6], "found 0"), ([5, 5], "found 2"), ([5, 6, 1], "position 2 .* text id"), ([5, 16], "codebook 0")],
)
def test_bad_sequences(ids, cause):
    with pytest.raises(InputError, match=cause):
        TWO.decode(ids)


@pytest.mark.parametrize("codes", [[[0, 10]], [[-1, 0]], [0, 1], [[0.5, 1]], [[0, 1, 2]]])
def test_bad_codes(codes):
    with pytest.raises(InputError, match="code"):
        TWO.encode("a", codes)
