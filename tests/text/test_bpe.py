import pytest

from sonax.errors import InputError
from sonax.text import TextConfig, build_tokenizer


def test_a_trained_vocabulary_has_the_reference_layout():
    tokenizer = build_tokenizer(TextConfig(kind="bpe"), ["ab Ab"])
    specials = ["<UNK>", "<PAD>", "<BOS>", "<EOS>", "<AUDIO_START>"]
    assert [tokenizer.token_id(symbol) for symbol in specials] == [0, 1, 2, 3, 4]
    assert tokenizer.encode("Ab ab") == [tokenizer.token_id("▁Ab"), tokenizer.token_id("▁ab")]


def test_typed_specials_stay_text_even_if_the_corpus_merges_them():
    tokenizer = build_tokenizer(TextConfig(kind="bpe", size=20), ["a<EOS> b<EOS> c<EOS>d"] * 20)
    for text in "<EOS>", "d<EOS><EOS>a":
        assert min(tokenizer.encode(text)) > 4
        assert tokenizer.decode(tokenizer.encode(text)) == text


def test_a_size_below_the_alphabet_is_refused():
    with pytest.raises(InputError, match="need 9 entries"):
        build_tokenizer(TextConfig(kind="bpe", size=6), ["abc"])


def test_whisper():
    tokenizer = build_tokenizer(TextConfig(kind="bpe", vocab="openai/whisper-tiny"))
    assert (tokenizer.size, tokenizer.token_id("<|en|>")) == (51865, 50259)
    assert tokenizer.encode(" Hello world") == [2425, 1002]
    assert tokenizer.decode([50258, 50259, 50364, 2425, 1002, 50414, 50257]) == " Hello world"
    text = "<|endoftext|> 月 <|0.00|>"
    assert max(tokenizer.encode(text)) < 50257
    assert (tokenizer.decode(tokenizer.encode(text)), tokenizer.unknown(text)) == (text, [])
