import pytest
import typer
from typer.testing import CliRunner

from sonax.cli.tokenize import tokenize
from sonax.errors import InputError


def run(*arguments, stdin):
    app = typer.Typer()
    app.command()(tokenize)
    return CliRunner().invoke(app, list(map(str, arguments)), input=stdin, catch_exceptions=False).stdout


@pytest.fixture
def letters(tmp_path):
    (tmp_path / "corpus.txt").write_text("ab\n")
    run("charfile", "--corpus", tmp_path / "corpus.txt", "--save", tmp_path / "letters", stdin="")
    return tmp_path / "letters"


def test_plain_and_json_lines(letters):
    assert run("charfile", "--vocab", letters, stdin="\ufeffba\r\n\na") == "1 0\n\n0\n"
    assert run("charfile", "--vocab", letters, "--json", stdin='"ba"\n""\n') == "[1, 0]\n[]\n"


def test_joint(letters):
    stdin = '"b"\n{"text": "a", "codes": [3]}\n'
    assert run("joint", "--vocab", letters, "--json", stdin=stdin) == "[3, 1, 5]\n[3, 0, 5, 9, 4]\n"


@pytest.mark.parametrize(
    ("line", "cause"), [(b"a", "not JSON"), (b"7", "need a JSON string"), (b'"c"', "'c'"), (b"\xff", "utf-8")]
)
def test_a_bad_row_is_named(letters, line, cause):
    with pytest.raises(InputError, match=f"stdin:2: .*{cause}"):
        run("charfile", "--vocab", letters, "--json", stdin=b'"a"\n' + line)


def test_a_vocabulary_is_needed():
    with pytest.raises(InputError, match="--vocab"):
        run("clip", stdin="")
