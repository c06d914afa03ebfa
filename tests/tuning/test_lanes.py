import pytest

from sonax.tuning import lanes


def test_an_error_stops_the_other_lanes():
    done = []

    def work(number):
        done.append(1 / number)

    with pytest.raises(ZeroDivisionError):
        lanes.side_by_side(work, range(10**7))
    assert len(done) < 10**7 - 1
