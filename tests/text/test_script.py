import pytest
from hypothesis import given
from hypothesis import strategies as st

from sonax.errors import InputError
from sonax.text import markdown, script
from sonax.text.subtitles import Segment
from sonax.text.user_lexicon import UserLexicon


def read(text, lexicon=None, most=160):
    lines = script.read(text, "en", most, lexicon and UserLexicon(lexicon))
    return [line if isinstance(line, float) else line.said for line in lines]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("# Title\nSome *light*, __heavy__ and ~~old~~ `code`.", ["Title", "Some light, heavy and old code."]),
        ("> A [link](http://a.b/c) ![and a cat](c.png)[^1]\n\n---", ["A link and a cat"]),
        ("- [x] One\n- Two\n\n3. Three\n\n```py\nx\n```", ["One", "Two", "3. Three", "x"]),
        ("| A | B |\n|--|--|\n| c | d |", ["A, B", "c, d"]),
        ("<speak><p>A &amp; <b>B</b></p><!-- no -->C<br>D</speak>", ["A & B", "C D"]),
    ],
)
def test_markup_is_not_read(text, said):
    assert read(text) == said


@pytest.mark.parametrize("text", ["2*3*4 is 2 * 12", "[Ann]: Yes", "a_b_c", "if x<y and z>w", "{sic} #1", "    far_in"])
def test_text_that_only_looks_like_markup_is_kept(text):
    assert read(text) == [text.strip()] == [markdown.plain(text).strip()]


def test_breaks_and_phonemes():
    text = """Hi <break time="250ms"/> {T UW1}, <phoneme ph="ˈtʃaɪni">B. C</phoneme> <sub alias="and so on">...</sub>"""
    assert read(text + "<break strength='strong'/>") == [
        *("Hi", 0.25, "{T UW1|T UW1}, {B. C|CH AY1 N IY0} and so on", 0.8)
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{HH AX0 L OW1}", "AX0 .* is not ARPAbet"),
        ('<break time="soon"/>', "500ms"),
        ('<phoneme ph="ǃa">a</phoneme>', "ǃ .* is not an IPA sound"),
        ('<phoneme ph="a">a', "not closed"),
    ],
)
def test_wrong_markup_is_named(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        (";;; mine\nNGUYEN  W IH1 N\nNGUYEN(2)  N UW1\nSQL sequel\nNew York  the big apple\n", "utf-8"),
        (
            'My words\r\nWord,Pronunciation\r\n,\r\nNguyen,/wɪn/\r\nSQL,sequel\r\n"New York",the big apple\r\n',
            "utf-8-sig",
        ),
        ("nguyen\tw ih1 n\n\nsql\tsequel\nnew york\tthe big apple", "utf-16"),
        ("# mine\nNguyen = {W IH N}\nSQL: sequel # the language\nNew York;the big apple", "utf-8"),
    ],
)
def test_a_lexicon_as_people_save_it(tmp_path, content, encoding):
    (file := tmp_path / "words").write_bytes(content.encode(encoding))
    assert read("Nguyen's SQL, not MySQL, in New\nYork.", file) == [
        "{Nguyen|W IH1 N}'s sequel, not MySQL, in the big apple."
    ]


def test_a_lexicon_keeps_apart_words_that_differ_by_case():
    lexicon = {"US": "America", "Nice": "niece", "nice": "good", "Yahoo!": "yahoo", "new": "a", "new deal": "b"}
    assert read("Tell us, US, NICE Nice Yahoo! New Deal", lexicon) == ["Tell us, America, good niece yahoo b"]


def test_a_wrong_lexicon_entry_is_named_with_its_line(tmp_path):
    (file := tmp_path / "words.txt").write_text("a AH0\n\nb B IY3\n")
    with pytest.raises(InputError, match=r"words.txt:3: IY3"):
        UserLexicon(file)


@given(st.lists(st.sampled_from(["a", "B", " ", ". ", ",", "\n\n", "big cat"]), max_size=30), st.integers(1, 12))
def test_every_word_is_written_and_said_once_wherever_lines_are_cut(parts, most):
    text = " ".join(parts)
    lines = list(script.read(text, "en", most, UserLexicon({"big cat": "lion"})))
    assert "".join("".join(line.written for line in lines).split()) == "".join(text.split())
    assert "".join("".join(line.said for line in lines).split()) == "".join(text.replace("big cat", "lion").split())


def test_written_words_take_the_times_of_those_spoken_for_them():
    spoken = [Segment(n, n + 1, word) for n, word in enumerate(["pay", "five", "dollars", "now"])]
    assert script.as_written("Pay $5 now !", spoken) == [
        *(Segment(0, 1, "Pay"), Segment(1, 3, "$5"), Segment(3, 4, "now"), Segment(4, 4, "!"))
    ]
