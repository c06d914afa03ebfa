import pytest
import sentencepiece

from sonax.errors import InputError
from sonax.text import TextConfig, build_tokenizer

CORPUS = ["the cat sat on the mat", "a dog <ran> to: the old/barn"]


def train(symbols=(), **options):
    return build_tokenizer(TextConfig(kind="sentencepiece", **options), CORPUS, symbols=symbols)


@pytest.mark.parametrize("algorithm", ["bpe", "unigram", "char"])
def test_model_and_dictionary_agree_on_fairseq_ids(algorithm, tmp_path):
    tokenizer = train(["<lang:de>"], algorithm=algorithm, size=30)
    tokenizer.write(tmp_path / "my corpus/spm.v1")
    model = sentencepiece.SentencePieceProcessor(str(tmp_path / "my corpus/spm.v1.model"))
    pieces = [model.id_to_piece(index) for index in range(len(model))]
    assert pieces[:5] == ["<s>", "<pad>", "</s>", "<unk>", "<lang:de>"]
    dictionary = (tmp_path / "my corpus/spm.v1.txt").read_text(encoding="utf-8")
    assert dictionary.splitlines() == [f"{piece} 1" for piece in pieces[4:]]
    assert tokenizer.encode_batch([*CORPUS, "ж"]) == model.encode([*CORPUS, "ж"])


def test_the_dictionary_beside_a_model_sets_the_ids(tmp_path):
    train(algorithm="char").write(tmp_path / "spm")
    (tmp_path / "spm.txt").write_text("t 9\n▁ 5\na 2\n", encoding="utf-8")
    config = TextConfig(kind="sentencepiece", vocab=str(tmp_path))
    assert build_tokenizer(config).encode("cat") == [5, 3, 6, 4]
    (tmp_path / "spm.txt").write_text("t 9\na\n")
    with pytest.raises(InputError, match="spm.txt:2"):
        build_tokenizer(config)


def test_typed_symbols_stay_text():
    tokenizer, text = train(["<lang:de>"]), "<s> <lang:de> </s>"
    assert min(tokenizer.encode(text)) > 4
    assert tokenizer.decode(tokenizer.encode(text)) == text


def test_byte_fallback_spells_anything():
    tokenizer = train(byte_fallback=True)
    assert tokenizer.decode(tokenizer.encode("the 月")) == "the 月"
    assert tokenizer.unknown("月") == []


@pytest.mark.parametrize("algorithm", ["bpe", "unigram"])
def test_sizes_that_do_not_fit(algorithm, caplog):
    size = train(algorithm=algorithm, size=5000).size
    assert f"shrank to {size}" in caplog.text
    with pytest.raises(InputError, match=r"need \d+ entries"):
        train(algorithm=algorithm, size=10)


def test_a_prefix_may_lie_under_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    train(algorithm="char").write("~/spm")
    assert sorted(path.name for path in (tmp_path / "home").iterdir()) == ["spm.model", "spm.txt"]
