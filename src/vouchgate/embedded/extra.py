"""The check that the `embedded` extra is installed."""

from importlib.util import find_spec

from vouchgate.errors import SetupError

_MODULES = ("filelock", "gguf", "huggingface_hub", "numpy", "xllamacpp")


def require() -> None:
    """Raise `SetupError` unless the extra's packages are installed."""
    missing = [module for module in _MODULES if find_spec(module) is None]
    if missing:
        raise SetupError(
            f"Embedded models need the `embedded` extra (missing: {', '.join(missing)}). "
            "In a checkout of vouchgate, run `uv sync --extra embedded` or "
            '`pip install ".[embedded]"`.'
        )
