import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

from tests.support import translation
from tests.support.histories import decoded, user
from vouchgate.conversation.clipping import clip
from vouchgate.conversation.size import PromptSize


@pytest.mark.parametrize(
    ("text", "reported", "cut"),
    [
        ("x" * 16_000, 1, False),
        ("x" * 16_008, 1000, True),
        ("x" * 32_000, 1999, True),
        ("x" * 32_000, 2000, False),
        ("x" + " " * 99_000 + "x", 5, False),
        ("灯塔" * 3000, 27, True),
        ("灯塔" * 3000, 3000, False),
    ],
    ids=range(7),
)
def test_a_cut_prompt(text, reported, cut):
    assert PromptSize(decoded([user(text)])).was_cut(reported) is cut


def test_a_long_prompt_takes_no_memory_for_each_word():
    size = PromptSize(decoded([user(text := "ab \n" * 200_000)]))
    tracemalloc.start()
    tokens = size.likely
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert tokens == len(" ".join(text.split())) // 4
    assert peak < 5 * len(text)


@pytest.mark.parametrize(
    ("text", "reported", "window", "cut"),
    [
        ("lighthouse " * 1500, 2050, None, True),
        ("lighthouse " * 1500, 2100, None, False),
        ("lighthouse " * 900, 2050, None, False),
        ("1234567," * 600, 2050, None, True),
        ("lighthouse " * 2000, 3002, 6000, True),
        ("lighthouse " * 1500, 2050, 32768, False),
        ("1,2,3\n" * 200, 30, 1024, True),
        ("1,2,3\n" * 200, 30, None, False),
    ],
    ids=range(8),
)
def test_a_window_or_half_of_one_shows_a_smaller_cut(text, reported, window, cut):
    assert PromptSize(decoded([user(text)])).was_cut(reported, window) is cut


@given(st.integers(0, 400), st.integers(0, 400))
def test_clipping_keeps_its_bound_and_counts_what_it_omits(length, limit):
    clipped = clip("#" * length, limit)
    assert len(clipped) <= limit
    if "omitted" in clipped:
        assert f"[{length - clipped.count('#')} characters" in clipped
    assert (clipped == "#" * length) == (length <= limit)


@given(st.text("a é😀\n", max_size=8), st.integers(0, 4000), st.integers(1, 20_000))
def test_the_size_that_a_request_arrived_in_changes_no_answer(unit, times, tokens):
    request = decoded([user(f"x{unit * times}")])
    quick, full = PromptSize(request, unit), PromptSize(structs.replace(request, origin=None), unit)
    assert quick.exceeds(tokens) == full.exceeds(tokens)
    assert quick.room_in(tokens, 500) == full.room_in(tokens, 500)
    assert quick.was_cut(tokens // 10) == full.was_cut(tokens // 10)


def test_what_decoding_adds_to_tools_counts():
    tools = [{"type": "function", "name": f"t{number}"} for number in range(60)]
    group = {"type": "namespace", "name": "n" * 100, "tools": tools}
    assert PromptSize(
        translation.decoded("openai_responses", {"model": "m", "input": "x", "tools": [group]})
    ).exceeds(1500)
