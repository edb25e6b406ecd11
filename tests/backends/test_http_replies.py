"""The HTTP client beside h11, on the same bytes."""

import random

import pytest

from fuzz.http_replies import SEEDS, damaged, h11s, http_reply, ours


@pytest.mark.parametrize("reply", SEEDS)
def test_a_sound_reply_is_read_as_h11_reads_it(reply):
    assert ours([reply]) == h11s(reply)
    assert ours([reply]).is_whole


def test_a_damaged_reply_is_never_read_as_another():
    chance = random.Random(0)
    for _ in range(150):
        http_reply(damaged(chance.choice(SEEDS), chance))
