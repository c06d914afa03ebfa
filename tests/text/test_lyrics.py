import json
import sys
import time

import pytest
import tokenizers
from hypothesis import given
from hypothesis import strategies as st

from sonax.errors import InputError
from sonax.text import TextConfig, build_tokenizer, romanise
from sonax.text.cleaners import clean_lyrics

VOCAB = "golden/ace_lyrics_vocab.json"


def read(shared):
    return build_tokenizer(TextConfig(kind="lyrics", vocab=str(shared / VOCAB)))


@pytest.fixture(scope="module")
def lyrics(shared):
    return read(shared)


@pytest.fixture(scope="module")
def backend(shared):
    return tokenizers.Tokenizer.from_file(str(shared / VOCAB))


def test_golden_cases_without_the_extra(shared, monkeypatch, caplog):
    for package in "pypinyin", "cutlet", "koroman":
        monkeypatch.setitem(sys.modules, package, None)
    romanise._japanese_analyser.cache_clear()
    lyrics = read(shared)
    for case in json.loads((shared / "golden/lyrics.json").read_bytes())["cases"]:
        if (ids := case["corrected_ids" if case["faulty"] else "ids"]) is None:
            with pytest.raises(InputError, match="line 2 .*bro"):
                lyrics.encode(case["text"])
        else:
            assert lyrics.encode(case["text"]) == ids, case["text"]
    assert caplog.text.count("sonax[cjk]") == 1


@pytest.mark.parametrize(
    ("package", "native", "romanised"),
    [
        ("pypinyin", "[zh]月亮代表思念ok", "[zh]yue4 liang4 dai4 biao3 si1 nian4 ok"),
        ("cutlet", "[ja]夜空に星が輝く", "[ja]yozora ni hoshi ga kagayaku"),
        ("koroman", "[ko]사랑해 너를 영원히", "[ko]saranghae neoreul yeongwonhi"),
    ],
)
def test_native_script_equals_its_romanised_form(lyrics, package, native, romanised):
    pytest.importorskip(package)
    assert lyrics.encode(native) == lyrics.encode(romanised)


def test_untagged_native_script_is_warned_of(shared, caplog):
    assert read(shared).unknown("moon 月亮") == ["月", "亮"]
    assert "start each line with its language" in caplog.text


@given(st.lists(st.sampled_from([*"ab é1,.(]चाँ\t", "the", "[verse]"]), min_size=1))
def test_encoding_by_word_equals_encoding_the_whole_line(lyrics, backend, parts):
    line = "x" + "".join(parts)
    whole = "[de]" + "[SPACE]".join(line.split())
    assert lyrics.encode("[de]" + line) == [261, *backend.encode(whole).ids, 2]


def test_numbers_beyond_the_golden_cases():
    assert clean_lyrics("€1,000 1$ 0.0 11th", "en") == "one thousand euros one dollar zero point zero eleventh"
    assert clean_lyrics("2" + "0" * 17 + "5", "en") == "two billion billion five"


def test_a_trained_vocabulary_keeps_tags_whole():
    tokenizer = build_tokenizer(TextConfig(kind="lyrics"), ["[verse]\nla la\n[de]Über 2"])
    tokens = ["[START]", "[en]", "[chorus]", "[SPACE]", "[de]", "über", "[SPACE]", "z", "[SPACE]"]
    ids = tokenizer.encode("[Chorus]\n[de]Über z")
    assert ids == [tokenizer.token_id(token) for token in tokens]
    assert tokenizer.decode(ids) == "[chorus]\n[de]über z"


@pytest.mark.parametrize("unit", ["thequickbrownfox", "1000000000000000"])
def test_a_megabyte_without_spaces_takes_under_five_seconds(lyrics, unit):
    start = time.process_time()
    assert len(lyrics.encode(unit * 62_500)) > 100_000
    assert time.process_time() - start < 5
