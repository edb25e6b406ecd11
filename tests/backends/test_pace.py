from contextlib import ExitStack

import pytest

from vouchgate.backends.pace import Pace


@pytest.mark.parametrize(
    ("streams", "waited", "rest"),
    [
        (1, 0, 0),
        (2, 0, 0.001),
        (2, 0.001, 0),
        (5, 0.001, 0.004),
        (500, 0.004, 0.01),
        (500, 0.005, 0),
    ],
)
def test_only_a_fast_stream_among_others_rests(streams, waited, rest):
    pace = Pace()
    with pace:
        with ExitStack() as others:
            for _ in range(streams - 1):
                others.enter_context(pace)
            assert pace.rest_after(waited) == rest
        assert pace.rest_after(0) == 0
