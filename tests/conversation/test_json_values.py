import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vouchgate.conversation import json_values
from vouchgate.conversation.json_values import has_too_many_values

TEXTS = st.text('\\",:[]{} é😀u', max_size=8)
DOCUMENTS = st.recursive(
    st.none() | st.integers(0, 9) | TEXTS,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXTS, inner, max_size=4),
    max_leaves=12,
)


def values_in(value):
    if isinstance(value, dict):
        return 1 + len(value) + sum(map(values_in, value.values()))
    return 1 + sum(map(values_in, value)) if isinstance(value, list) else 1


@settings(max_examples=40)
@given(st.lists(DOCUMENTS, min_size=1, max_size=2), st.integers(1, 9), st.booleans())
def test_the_count_is_exact_wherever_a_block_ends(documents, block_bytes, is_spaced):
    texts = [json.dumps(one, separators=(",", ":"), ensure_ascii=is_spaced) for one in documents]
    if is_spaced:
        texts = [text.replace("[", "[ \n").replace("{", "{\t").encode() for text in texts]
    count = sum(map(values_in, documents))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_values, "_BLOCK_BYTES", block_bytes)
        for most in (count - 1, count):
            patch.setattr(json_values, "MOST_VALUES", most)
            patch.setattr(json_values, "ALWAYS_FEW_BYTES", 2 * most)
            assert has_too_many_values(*texts) == (most < count)
