import pytest

from sonax.errors import InputError
from sonax.text import TextConfig, build_tokenizer


def read(tmp_path, content):
    (tmp_path / "chars.txt").write_bytes(content.encode())
    return build_tokenizer(TextConfig(kind="charfile", vocab=str(tmp_path / "chars.txt")))


@pytest.mark.parametrize("content", ["a\n \nA\n中\n", "a\n \nA\n中", "\ufeffa\r\n \r\nA\r\n中\r\n\r\n"])
def test_ids_are_line_numbers(tmp_path, content):
    tokenizer = read(tmp_path, content)
    assert (tokenizer.size, tokenizer.encode("中 Aa")) == (4, [3, 1, 2, 0])


def test_an_unknown_character_is_named_with_its_utterance(tmp_path):
    with pytest.raises(InputError, match="'B' of 'aB'"):
        read(tmp_path, "a\nb\n").encode("aB")


@pytest.mark.parametrize("content", ["a\n\nb\n", "a\nb 1\n", "a\na\n"])
def test_a_bad_line_is_named(tmp_path, content):
    with pytest.raises(InputError, match="chars.txt:2"):
        read(tmp_path, content)
