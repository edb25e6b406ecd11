"""GGUF file names: the parts of a split model, and which of a repository's files to take."""

import re
from collections.abc import Iterable

from vouchgate.errors import SetupError

# Four to five bits a weight is the usual trade of quality for memory and speed.
_BEST_FIRST = (
    *("Q4_K_M", "Q4_K_S", "Q4_K_XL", "IQ4_XS", "IQ4_NL", "Q4_0", "MXFP4"),
    *("Q5_K_M", "Q5_K_S", "Q5_0", "Q6_K", "Q8_0", "Q3_K_L", "Q3_K_M"),
    *("F16", "FP16", "BF16", "F32"),
)

_ENDING = re.compile(r"(?:-\d{5}-of-(?P<count>\d{5}))?\.gguf$", re.IGNORECASE)
_QUANT = re.compile(r"(?<![A-Z0-9])(?:[IT]?Q\d(?:_[A-Z0-9]{1,3})*|B?FP?16|F32|MXFP4)(?![A-Z0-9])")
# These are GGUF files, but not language models: vision projectors and calibration data.
_COMPANION = re.compile(r"mmproj|(?:^|[/._-])imatrix\.gguf$", re.IGNORECASE)


def stem(filename: str) -> str:
    """The name without `.gguf`, and without the number of a split model's part."""
    return _ENDING.sub("", filename)


def parts(filename: str) -> list[str]:
    """Every file of the model that `filename` belongs to. llama.cpp is given the first."""
    ending = _ENDING.search(filename)
    count = int(ending["count"] or 0) if ending else 0
    split = [f"{stem(filename)}-{part:05}-of-{count:05}.gguf" for part in range(1, count + 1)]
    return split or [filename]


def models_among(files: Iterable[str]) -> list[str]:
    """The first file of each GGUF language model."""
    return sorted({parts(f)[0] for f in files if _ENDING.search(f) and not _COMPANION.search(f)})


def choose(repo: str, files: list[str], quant: str | None) -> list[str]:
    """The files of the one model to download, from a repository that holds at least one."""
    models = models_among(files)
    matching = models if quant is None else _with_quant(models, quant)
    if not matching:
        offered = ", ".join(sorted({_label(model) for model in models}))
        raise SetupError(f"{repo} has no {quant} file. After the colon, name one of: {offered}.")
    chosen = parts(min(matching, key=_rank))
    if missing := [part for part in chosen if part not in files]:
        raise SetupError(f"{repo} lacks {missing[0]}. Name another quantisation or repository.")
    return chosen


def _with_quant(models: list[str], quant: str) -> list[str]:
    """Match by label, or else by how the name ends, which also finds tags like UD-Q4_K_XL."""
    ending = re.compile(rf"(?:^|[/.-]){re.escape(stem(quant))}$", re.IGNORECASE)
    labelled = [model for model in models if _label(model) == quant]
    return labelled or [model for model in models if ending.search(stem(model))]


def _label(filename: str) -> str:
    quants: list[str] = _QUANT.findall(stem(filename).upper())
    return quants[-1] if quants else stem(filename).rpartition("/")[2]


def _rank(filename: str) -> tuple[int, int]:
    label = _label(filename)
    place = _BEST_FIRST.index(label) if label in _BEST_FIRST else len(_BEST_FIRST)
    return place, len(filename)
