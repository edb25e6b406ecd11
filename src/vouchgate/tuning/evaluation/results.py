"""The results file: one JSON line for each question, written as soon as it is answered."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from vouchgate.backends.calls import Call
from vouchgate.errors import DataError
from vouchgate.policy.branch import Branch
from vouchgate.policy.reasons import Reason, Tier
from vouchgate.trace.trace import Value
from vouchgate.tuning.evaluation.formats.references import Method
from vouchgate.tuning.overwriting import refuse_overwriting

_OPENING = b'{"format_version":'


class Setup(Struct, frozen=True, kw_only=True):
    """What the answers and the decisions depend on. `settings` is a hash of all the rest."""

    format_version: Literal[1] = 1
    local_model: str
    judge_model: str
    capable_model: str
    prompt_version: str
    task_typing: bool
    min_readout_mass: float
    max_tokens: int
    settings: str


class Answer(Struct, frozen=True):
    text: str | None  # None: the attempt failed
    cut_off: bool
    calls: tuple[Call, ...]


class Result(Setup, frozen=True, kw_only=True):
    id: str
    score: float | None
    local_correct: bool | None = None  # None: grading is still to do
    capable_correct: bool | None = None
    branch: Branch | None
    tier: Tier
    reason: Reason
    graded_by: Method | None = None
    no_verdict: bool = False
    question: str
    local: Answer
    capable: Answer
    gate_seconds: float  # until the decision
    gate_calls: tuple[Call, ...]  # the attempt and the verifiers
    other_calls: tuple[Call, ...]  # grades, and a local answer that the gate did not wait for
    key: str
    grading_key: str | None = None
    evidence: dict[str, Value] = {}  # by source, also those that the decision did not need
    evidence_seconds: dict[str, float] = {}

    @property
    def calls(self) -> tuple[Call, ...]:
        """Each call that was made, once."""
        return self.gate_calls + self.capable.calls + self.other_calls


class ResultsFile:
    """The results, by question key. A later row replaces an earlier one. Raises `DataError`."""

    def __init__(self, path: Path, setup: Setup) -> None:
        self.path = path
        self.rows: dict[str, Result] = {}
        with self._explaining_failures():
            with path.open("a+b") as file:
                file.seek(0)
                lines = file.read().splitlines(keepends=True)
            for number, line in enumerate(lines, 1):
                if row := self._decode(line, number):
                    self._check(row, setup)
                    self.rows[row.key] = row
            self.tidy(())

    def add(self, row: Result) -> None:
        with self._explaining_failures(), self.path.open("ab") as file:
            file.write(msgspec.json.encode(row) + b"\n")
        self.rows[row.key] = row

    def tidy(self, order: Iterable[str]) -> None:
        """Write each row once, with the keys of `order` first."""
        self.rows = {key: self.rows[key] for key in order if key in self.rows} | self.rows
        real = self.path.resolve()
        partial = real.with_name(f".{real.name}.partial")
        with self._explaining_failures():
            partial.touch(real.stat().st_mode)
            partial.write_bytes(msgspec.json.Encoder().encode_lines(self.rows.values()))
            partial.replace(real)

    def _decode(self, line: bytes, number: int) -> Result | None:
        try:
            text = line.decode("utf-8-sig")
            return msgspec.json.decode(text, type=Result) if text.strip() else None
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            is_ours = _OPENING.startswith(line[: len(_OPENING)])
            if is_ours and not line.endswith(b"\n") and not _is_whole(error):
                return None  # the last run was stopped while it wrote this
            raise DataError(
                f"{self.path}, row {number}: is not a result of this `vouchgate eval` ({error}). "
                "Name another file with --out."
            ) from None

    def _check(self, row: Result, setup: Setup) -> None:
        for name, now in msgspec.structs.asdict(setup).items():
            if (then := getattr(row, name)) != now:
                change = f"{name} {then}, and this run has {now}"
                raise DataError(
                    f"{self.path}: was made with "
                    f"{'other route or target settings' if name == 'settings' else change}. "
                    "Name another file with --out, or delete this one to start again."
                )

    @contextmanager
    def _explaining_failures(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise DataError(f"{self.path}: cannot be written: {error.strerror}.") from None


def _is_whole(error: Exception) -> bool:
    return isinstance(error, msgspec.ValidationError)


def results_path(questions: Path, out: Path | None) -> Path:
    path = out or Path(f"{Path(questions.name.removesuffix('.gz')).stem}.results.jsonl")
    if path.suffix != ".jsonl":
        raise DataError(f"{path}: the results are JSONL. Give --out a name that ends in .jsonl.")
    for written in (path, path.with_suffix(".svg")):
        refuse_overwriting(written, (), "results.jsonl")
    return path
