"""Each fuzz target passes its seeds, and every input with which it once found a fault."""

from pathlib import Path

import pytest

import fuzz
from fuzz.seeds import seeds
from fuzz.targets import TARGETS

FINDINGS = sorted(Path(fuzz.__file__).parent.glob("findings/*/*"))


@pytest.mark.parametrize("target", TARGETS)
def test_the_seeds_pass(target):
    inputs = seeds(target)
    assert inputs
    for data in inputs:
        TARGETS[target](data)


@pytest.mark.parametrize("path", FINDINGS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_finding_stays_fixed(path):
    TARGETS[path.parent.name](path.read_bytes())
