import sys

import pytest

from vouchgate.conversation import teaching
from vouchgate.conversation.memo import memoized
from vouchgate.policy import schemas
from vouchgate.policy.task_checks import find_checks
from vouchgate.policy.tool_names import named_effect


def test_results_are_kept_up_to_a_total_length():
    asked = []
    ask = memoized(2500)(lambda text: asked.append(text[0]) or len(text))
    texts = [mark * (3000 if mark == "L" else 1000) for mark in "abaLLbca"]
    assert list(map(ask, texts)) == list(map(len, texts))
    assert "".join(asked) == "abLLca"


@pytest.mark.parametrize("rule", [{"pattern": "b"}, {"patternProperties": {"a": False}}])
def test_a_compiled_pattern_is_not_held(monkeypatch, rule):
    monkeypatch.delattr(schemas, "_kept_validator")
    assert schemas.breaks("a" if "pattern" in rule else {"a": 1}, rule)


@pytest.mark.parametrize(
    "function", [find_checks, named_effect, teaching._taught_in, schemas._kept_validator]
)
def test_a_long_text_is_not_held(function):
    text = "0".ljust(2**20)
    holders = sys.getrefcount(text)
    function(text)
    assert sys.getrefcount(text) == holders
