"""What holds for every kind that can be made from a corpus."""

import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sonax.errors import InputError
from sonax.text import KINDS, TextConfig, build_tokenizer, load_tokenizer

CORPUS = ["the cat sat on the mat.", "a dog ran to the old barn, and hid"]
TRAINED = ["characters", "phonemes", "charfile", "sentencepiece", "bpe", "lyrics"]


@pytest.fixture(scope="module", params=TRAINED)
def tokenizer(request):
    return build_tokenizer(TextConfig(kind=request.param, size=90), iter(CORPUS), symbols=["<lang:de>"])


def test_a_moved_folder_gives_the_same_tokenizer(tokenizer, tmp_path):
    tokenizer.save(tmp_path / "a")
    folder = (tmp_path / "a").rename(tmp_path / "b é")
    for again in load_tokenizer(folder), build_tokenizer(TextConfig(kind=tokenizer.kind, vocab=str(folder))):
        assert (again.fingerprint, again.size) == (tokenizer.fingerprint, tokenizer.size)
        assert again.encode_batch(CORPUS) == [tokenizer.encode(text) for text in CORPUS]
        assert again.token_id("<lang:de>") == tokenizer.token_id("<lang:de>")


def test_the_fingerprint_follows_the_vocabulary(tokenizer):
    def fingerprint(texts):
        return build_tokenizer(TextConfig(kind=tokenizer.kind, size=90), texts, symbols=["<lang:de>"]).fingerprint

    assert fingerprint(CORPUS) == tokenizer.fingerprint != fingerprint([*CORPUS, "quiz; quiz"])


def test_unknown_lists_unseen_characters_once(tokenizer):
    assert tokenizer.unknown("the ж cat ☃ ж") == ["ж", "☃"]
    assert tokenizer.unknown(CORPUS[0]) == []


def test_decode_undoes_encode_and_skips_symbols(tokenizer):
    expected = "{DH AH0} {K AE1 T}" if tokenizer.kind == "phonemes" else "the cat"
    assert tokenizer.decode([tokenizer.token_id("<lang:de>"), *tokenizer.encode("the cat")]) == expected


@given(st.text(st.characters(exclude_categories=())))
def test_any_text_gives_valid_ids_or_an_input_error(tokenizer, text):
    try:
        ids = tokenizer.encode(text)
    except InputError:
        assert tokenizer.kind == "charfile" or any("\ud800" <= character <= "\udfff" for character in text)
    else:
        assert all(0 <= index < tokenizer.size for index in ids)
        tokenizer.decode(ids)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("content", [b"", b"{}", b"not a vocabulary", b"\xff\xfe\x00"])
def test_a_wrong_file_is_named(kind, content, tmp_path):
    (tmp_path / "wrong.bin").write_bytes(content)
    with pytest.raises(InputError, match="wrong.bin"):
        build_tokenizer(TextConfig(kind=kind, vocab=str(tmp_path / "wrong.bin")))


@pytest.mark.parametrize("kind", KINDS)
def test_no_vocabulary_and_no_text_is_refused(kind):
    with pytest.raises(InputError, match="no text|cannot be trained"):
        build_tokenizer(TextConfig(kind=kind), [" "])


def test_mistakes_are_explained(tmp_path):
    with pytest.raises(InputError, match="did you mean 'phonemes'"):
        build_tokenizer(TextConfig(kind="phoneme"), CORPUS)
    with pytest.raises(InputError, match="cannot load a saved tokenizer"):
        load_tokenizer(tmp_path)
    build_tokenizer(TextConfig(kind="charfile"), CORPUS).save(tmp_path)
    with pytest.raises(InputError, match="holds a charfile tokenizer"):
        build_tokenizer(TextConfig(kind="bpe", vocab=str(tmp_path)))
    with pytest.raises(InputError, match="lacks <lang:fr>"):
        build_tokenizer(TextConfig(kind="charfile", vocab=str(tmp_path)), symbols=["<lang:fr>"])


def test_importing_the_package_loads_no_heavy_library():
    code = "import sys, sonax.text; print(*{'jax', 'numpy', 'regex', 'tokenizers'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


LAB = """
from sonax.text import Tokenizer
from sonax.text.charfile import CharfileTokenizer

class Bytes(Tokenizer):
    size = 256
    build = load = classmethod(lambda cls, *_: cls())
    files = lambda self: {}
    encode = lambda self, text: list(text.encode())
    decode = lambda self, ids: bytes(ids).decode()

class Shouting(CharfileTokenizer):
    def encode(self, text):
        return super().encode(text.upper())
"""


@pytest.fixture
def lab(tmp_path, monkeypatch):
    (tmp_path / "text_lab.py").write_text(LAB)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    sys.modules.pop("text_lab", None)


def test_an_outside_tokenizer_is_saved_under_its_own_name_and_loads_only_when_trusted(lab):
    build_tokenizer(TextConfig(kind="text_lab:Shouting"), ["AB"]).save(saved := lab / "saved")
    del sys.modules["text_lab"]
    with pytest.raises(InputError, match=r"--trust text_lab, or trust=\['text_lab'\]"):
        load_tokenizer(saved, trust=["text"])
    with pytest.raises(InputError, match="holds a text_lab:Shouting tokenizer, not a charfile"):
        build_tokenizer(TextConfig(kind="charfile", vocab=str(saved)))
    assert "text_lab" not in sys.modules
    assert load_tokenizer(saved, trust=["text_lab"]).encode("ba") == [1, 0]
    assert build_tokenizer(TextConfig(kind="text_lab:Shouting", vocab=str(saved))).encode("ba") == [1, 0]


def test_an_outside_tokenizer_needs_few_methods_but_must_be_one(lab):
    tokenizer = build_tokenizer(TextConfig(kind="text_lab:Bytes"))
    assert (tokenizer.encode_batch(["a"]), tokenizer.unknown("☃"), tokenizer.find("</s>")) == ([[97]], [], None)
    with pytest.raises(InputError, match="must be a subclass"):
        build_tokenizer(TextConfig(kind="text_lab:Bytes.size"))


def test_the_command_looks_in_the_current_folder_last_and_only_for_an_outside_name(lab, command):
    (lab / "colorsys.py").write_text("raise SystemExit('shadowed')")
    (lab / "text_lab.py").write_text("import colorsys" + LAB)
    assert command("tokenize", "text_lab:Bytes", "--save", "saved", input="ab\n", cwd=lab).stdout == "97 98\n"
    assert "--trust text_lab" in command("tokenize", "joint", "--vocab", "saved", input="", cwd=lab, status=1).stderr
