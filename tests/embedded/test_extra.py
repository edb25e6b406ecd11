import subprocess
import sys
from pathlib import Path

import pytest

from vouchgate import embedded
from vouchgate.errors import SetupError

HEAVY = {"filelock", "gguf", "huggingface_hub", "numpy", "xllamacpp"}


def test_importing_loads_none_of_the_extra():
    code = "import sys, vouchgate.embedded; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert HEAVY.isdisjoint(loaded)


@pytest.mark.parametrize(
    "use",
    [
        embedded.require,
        lambda: embedded.fetch("135M"),
        lambda: embedded.running(embedded.ModelFile("m", Path("m.gguf"))).__enter__(),
    ],
)
def test_a_missing_extra_says_how_to_get_it(use, monkeypatch):
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    with pytest.raises(SetupError, match=r"xllamacpp.*uv sync --extra embedded"):
        use()
