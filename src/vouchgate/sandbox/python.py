"""A job that runs `python_runner.py` on the Python that runs vouchgate."""

import sys
from functools import cache
from importlib.resources import files
from pathlib import Path

from vouchgate.sandbox.jobs import Job, Limits


def runner_job(order: bytes, limits: Limits) -> Job:
    program, readable, hidden = _installation()
    # -S leaves out every installed package. -I would also undo the fixed hash seed.
    command = ("env", "PYTHONHASHSEED=0", str(program), "-S", "-B", "-P", "-c", _runner())
    return Job(command=command, stdin=order, readable=readable, hidden=hidden, limits=limits)


@cache
def _runner() -> str:
    return files(__package__).joinpath("python_runner.py").read_text(encoding="utf-8")


@cache
def _installation() -> tuple[Path, tuple[Path, ...], tuple[Path, ...]]:
    """The interpreter behind any venv, and its libraries alone: its prefix may be a home folder."""
    name = f"python{sys.version_info.major}.{sys.version_info.minor}"
    prefix = Path(sys.base_prefix)
    program = (prefix / "bin" / name).resolve()
    # The program finds its libraries from its real path, or by the path that it was built for.
    folders = {
        root / lib for root in (prefix, program.parent.parent) for lib in ("lib", sys.platlibdir)
    }
    libraries = sorted(folder for folder in folders if folder.is_dir())
    packages = [path for folder in libraries for path in folder.glob("python*/site-packages")]
    hidden = tuple(path for path in packages if not path.is_symlink())
    return program, (program, *libraries), hidden
