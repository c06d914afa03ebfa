import json
import shutil
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sonax.errors import InputError
from sonax.text import TextConfig, build_tokenizer, load_tokenizer


@pytest.fixture(scope="module")
def clip(shared):
    return build_tokenizer(TextConfig(kind="clip", vocab=str(shared / "golden/clip")))


@pytest.fixture(scope="module")
def expected(shared):
    return json.loads((shared / "golden/clip.json").read_bytes())


def test_golden_cases_survive_saving(clip, expected, tmp_path):
    clip.save(tmp_path)
    texts, ids = ([case[key] for case in expected["cases"]] for key in ("text", "ids"))
    assert [clip.encode(text) for text in texts] == load_tokenizer(tmp_path).encode_batch(texts) == ids


def test_golden_pairs(clip, expected):
    for pair in expected["pairs"]:
        assert clip.encode_pair(pair["prompt"], pair["negative"])[0].tolist() == pair["ids"]


def test_the_mask_tells_padding_from_id_zero(clip):
    ids, mask = clip.encode_pair("!🎵")
    assert ids[0, 1] == ids[1, -1] == 0
    assert mask[0].all() and mask[1].tolist() == [True, True] + [False] * (ids.shape[1] - 2)


def test_start_and_end_are_optional(clip):
    assert (clip.encode("a", start=False), clip.encode("a", end=False)) == ([320, 49407], [49406, 320])


@given(st.text("az'1!ß月🎵 \t\n"))
def test_only_whitespace_is_lost(clip, text):
    assert clip.decode(clip.encode(text)).replace(" ", "") == "".join(text.split())


def test_a_diffusers_folder_with_a_bad_merge(shared, tmp_path):
    (tmp_path / "tokenizer").mkdir()
    shutil.copy(shared / "golden/clip/vocab.json", tmp_path / "tokenizer")
    (tmp_path / "tokenizer/merges.txt").write_text("#version\ni n\nbroken\n")
    with pytest.raises(InputError, match="tokenizer/merges.txt:3"):
        build_tokenizer(TextConfig(kind="clip", vocab=str(tmp_path)))


def test_a_megabyte_without_spaces_takes_under_five_seconds(clip):
    start = time.process_time()
    assert len(clip.encode("thequickbrownfox" * 62_500)) > 100_000
    assert time.process_time() - start < 5
