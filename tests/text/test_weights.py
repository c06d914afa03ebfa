import json

import pytest

from sonax.errors import InputError
from sonax.text.weights import parse_weights


def test_golden_segments(shared):
    for case in json.loads((shared / "golden/lyrics.json").read_bytes())["prompt_weights"]:
        assert [[text, round(weight, 10)] for text, weight in parse_weights(case["text"])] == case["segments"]


def test_odd_brackets_and_weights():
    assert parse_weights("((a)") == [("((a)", 1.0)]
    assert parse_weights("(a:nan)(b:c:-2)") == [("a:nan", 1.1), ("b:c", -2.0)]
    with pytest.raises(InputError, match="nest"):
        parse_weights("(" * 5000 + ")" * 5000)
