"""The files that are made from the results: the plot, and a table for a spreadsheet."""

from collections.abc import Sequence
from pathlib import Path

from vouchgate.cli.spreadsheet import csv_text
from vouchgate.errors import DataError
from vouchgate.tuning.evaluation.questions import Question
from vouchgate.tuning.evaluation.results import Result, Setup

_COLUMNS = (
    *("local_correct", "capable_correct", "graded_by", "score", "branch", "tier", "reason"),
    *Setup.__struct_fields__,
)


def table(rows: Sequence[Result], questions: Sequence[Question]) -> str:
    """For reading the answers and correcting their grades. `calibrate` reads it too."""
    references = {question.key: "\n".join(question.references) for question in questions}
    header = ("id", "question", "reference", "local_answer", "capable_answer", *_COLUMNS)
    body = [
        (
            *(row.id, row.question, references[row.key], row.local.text, row.capable.text),
            *(getattr(row, column) for column in _COLUMNS),
        )
        for row in rows
    ]
    return "\ufeff" + csv_text([header, *body])  # without the mark, Excel misreads UTF-8


def write(path: Path, text: str) -> None:
    try:
        path.write_text(text, "utf-8", newline="")
    except OSError as error:
        raise DataError(f"{path}: cannot be written: {error.strerror}.") from None
