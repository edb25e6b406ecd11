"""What a model's name refers to."""

import re
from dataclasses import dataclass
from pathlib import Path

from vouchgate.errors import SetupError

SMOLLM2 = {size: f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M", "1.7B")}

_HUB_NAME = re.compile(r"(?P<repo>\w[\w.-]*/\w[\w.-]*)(?::(?P<quant>\w[\w.-]*))?", re.ASCII)


@dataclass(frozen=True, slots=True)
class HubModel:
    repo: str
    quant: str | None = None

    @property
    def is_smollm2(self) -> bool:
        return self.repo in SMOLLM2.values()

    @property
    def short_name(self) -> str:
        name = self.repo.partition("/")[2]
        if self.is_smollm2:
            return name.removesuffix("-Instruct")
        return re.sub(r"(?i)[-_.]gguf$", "", name)


def parse_name(name: str) -> Path | HubModel:
    if repo := SMOLLM2.get(name.upper()):
        return HubModel(repo)
    path = _expand_home(name)
    if _is_file(path):
        return path.absolute()
    match = _HUB_NAME.fullmatch(name)
    # `models/typo.gguf` has the shape of a repository, but is far more likely a missing file.
    if match and not name.endswith(".gguf"):
        return HubModel(match["repo"], match["quant"] and match["quant"].upper())
    raise SetupError(
        f"There is no model or file named {name!r}. Name one of {', '.join(SMOLLM2)}, the path "
        "of a GGUF file, or a Hugging Face repository as owner/repo or owner/repo:QUANT."
    )


def _expand_home(name: str) -> Path:
    try:
        return Path(name).expanduser()
    except RuntimeError:  # `~nobody-by-that-name/`
        return Path(name)


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
