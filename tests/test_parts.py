import pytest

from sonax import InputError, parts


def test_only_outside_names_have_a_package():
    names = ["ctc", "my_lab.heads:Flow", "other:A.B", "gs://bucket/run", "<lang:de>", "12:30", 3, None, ["a:b"]]
    assert parts.packages(names) == {"my_lab", "other"}


@pytest.mark.parametrize("trust", ["my_lab", ["my_lab"], ("other", "my_lab")])
def test_trust_covers_a_package_and_no_other(trust):
    parts.check_trust("run", ["ctc", "my_lab:A", "my_lab.heads:B"], trust)
    for package in "my_lab2", "my", "m":
        with pytest.raises(InputError, match=rf"run needs .* --trust {package}, or trust=\['{package}'\]"):
            parts.check_trust("run", ["my_lab:A", f"{package}:B"], trust)
