"""Reads a safetensors checkpoint, and refuses any that would not convert faithfully."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from vouchgate.errors import SetupError

_T = TypeVar("_T")

_DESCRIPTION_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")
_KINDS = "SmolLM2's, SmolLM3's or Granite's kind"
_TEMPLATE_FILE = "chat_template.jinja"
_WEIGHT_FILE = re.compile(r"model(-\d+-of-\d+)?\.safetensors")
# NumPy has no bfloat16, so those are read as bits.
_STORAGE = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}
_BYTES = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
_DIGITS = {"type": "Digits", "individual_digits": True}
_LLAMA_3_WORDS = {
    "type": "Split",
    "pattern": {
        "Regex": r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
        r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    },
    "behavior": "Isolated",
    "invert": False,
}
# llama.cpp knows pre-tokenizers by name only. These are its names, with what each stands for.
_PRE_TOKENIZERS = {
    "smollm": {"type": "Sequence", "pretokenizers": [_DIGITS, _BYTES]},
    "llama-bpe": {
        "type": "Sequence",
        "pretokenizers": [_LLAMA_3_WORDS, _BYTES | {"use_regex": False}],
    },
    "refact": _BYTES,
}


class UnsupportedError(Exception):
    """The checkpoint cannot be converted. The message is a clause that says why."""


class Config(msgspec.Struct, frozen=True, kw_only=True):
    """Llama or a near relative. A field with one value names a variation that is not converted."""

    model_type: Literal["llama", "granite", "smollm3"]
    hidden_act: Literal["silu"] = "silu"
    attention_bias: Literal[False] = False
    mlp_bias: Literal[False] = False
    rope_interleaved: Literal[False] = False
    rope_scaling: None = None
    quantization_config: None = None
    use_sliding_window: Literal[False] = False
    no_rope_layer_interval: Literal[4] = 4  # SmolLM3's, which llama.cpp takes for granted
    # Granite's
    attention_multiplier: float = 1
    embedding_multiplier: float = 1
    residual_multiplier: float = 1
    logits_scaling: float = 1
    head_dim: int | None = None
    hidden_size: int
    intermediate_size: int
    max_position_embeddings: int
    num_attention_heads: int
    num_hidden_layers: int
    num_key_value_heads: int
    rms_norm_eps: float
    rope_theta: float
    vocab_size: int
    bos_token_id: int
    eos_token_id: int


class AddedToken(msgspec.Struct, frozen=True):
    id: int
    content: str
    special: bool


class BytePairs(msgspec.Struct, frozen=True):
    vocab: dict[str, int]
    merges: list[str | tuple[str, str]]


class Tokenizer(msgspec.Struct, frozen=True):
    model: BytePairs
    added_tokens: list[AddedToken]
    pre_tokenizer: dict[str, Any] | None = None
    normalizer: None = None


class _TokenizerConfig(msgspec.Struct, frozen=True):
    chat_template: str | None = None
    add_bos_token: Literal[False] | None = None


class _Entry(msgspec.Struct, frozen=True):
    dtype: str
    shape: tuple[int, ...]
    data_offsets: tuple[int, int]


@dataclass(frozen=True, slots=True)
class Description:
    """Everything about a model but its weights."""

    config: Config
    tokenizer: Tokenizer
    pre_tokenizer: str
    chat_template: str


@dataclass(frozen=True, slots=True)
class Tensor:
    name: str
    shape: tuple[int, ...]
    dtype: str
    file: Path
    offset: int

    def read(self) -> NDArray[np.float32]:
        stored = np.fromfile(
            self.file, _STORAGE[self.dtype], math.prod(self.shape), offset=self.offset
        ).reshape(self.shape)
        if self.dtype == "BF16":  # The upper half of a float32.
            widened: NDArray[np.uint32] = np.left_shift(stored, 16, dtype=np.uint32)
            return widened.view(np.float32)
        return stored.astype(np.float32)


def files_among(files: list[str]) -> tuple[list[str], list[str]]:
    """The files for `describe`, and those for `tensors_in`."""
    weights = sorted(filter(_WEIGHT_FILE.fullmatch, files))
    if not weights:
        raise UnsupportedError("it has no safetensors weights")
    if missing := [name for name in _DESCRIPTION_FILES if name not in files]:
        raise UnsupportedError(f"it has no {missing[0]}")
    return [name for name in (*_DESCRIPTION_FILES, _TEMPLATE_FILE) if name in files], weights


def describe(paths: list[Path]) -> Description:
    files = {path.name: path for path in paths}
    config = _decode(files["config.json"], Config)
    tokenizer = _decode(files["tokenizer.json"], Tokenizer)
    template = _decode(files["tokenizer_config.json"], _TokenizerConfig).chat_template
    if _TEMPLATE_FILE in files:
        template = files[_TEMPLATE_FILE].read_text("utf-8")
    names = [name for name, steps in _PRE_TOKENIZERS.items() if steps == tokenizer.pre_tokenizer]
    if not names:
        raise UnsupportedError(f"its tokenizer is not of {_KINDS}")
    if config.head_dim and config.head_dim * config.num_attention_heads != config.hidden_size:
        raise UnsupportedError("its attention heads have a size of their own")
    if not template:
        raise UnsupportedError("it has no chat template")
    return Description(config, tokenizer, names[0], template)


def tensors_in(paths: list[Path]) -> list[Tensor]:
    return [tensor for path in paths for tensor in _tensors_in_file(path)]


def _decode(path: Path, kind: type[_T]) -> _T:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except msgspec.DecodeError as error:
        raise UnsupportedError(f"its {path.name} is not of {_KINDS} ({error})") from error


def _tensors_in_file(path: Path) -> Iterator[Tensor]:
    size = path.stat().st_size
    with path.open("rb") as file:
        header_size = int.from_bytes(file.read(8), "little")
        if header_size > size:
            raise _damaged(path)
        header = file.read(header_size)
        data_start = file.tell()
    try:
        raw = msgspec.json.decode(header, type=dict[str, Any])
        raw.pop("__metadata__", None)
        entries = msgspec.convert(raw, dict[str, _Entry])
    except msgspec.DecodeError as error:
        raise _damaged(path) from error
    for name, entry in entries.items():
        start, end = entry.data_offsets
        if data_start + end > size:
            raise _damaged(path)
        if entry.dtype not in _STORAGE:
            raise UnsupportedError(f"its weights are stored as {entry.dtype}")
        yield Tensor(name, entry.shape, entry.dtype, path, data_start + start)


def _damaged(path: Path) -> SetupError:
    return SetupError(f"{path.name} is damaged. Delete {path.resolve()} to download it again.")
