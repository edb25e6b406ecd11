"""Before 3.11.5, as in Debian 12, `re` mismatches `(?:...)*+`. `(?>(?:...)*)` means the same."""

import re
from pathlib import Path

import vouchgate

POSSESSIVE_GROUP = re.compile(r"(?<!\\)\)(?:[*+?]|\{[\d,]+\})\+")


def test_no_pattern_repeats_a_group_possessively():
    files = Path(vouchgate.__file__).parent.rglob("*.py")
    assert [file.name for file in files if POSSESSIVE_GROUP.search(file.read_text("utf-8"))] == []
