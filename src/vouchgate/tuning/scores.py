"""A score file: each request's score, and whether each tier's answer was right."""

from collections import defaultdict
from pathlib import Path

from vouchgate.tuning.fit import Label
from vouchgate.tuning.rows import Row, column_name, read_rows

_GRADES = ("local_correct", "capable_correct")
COLUMNS = ("score", *_GRADES)


def label_of(row: Row) -> Label:
    score = row.share("score")
    # A row that is never served does no harm, so it may go ungraded.
    if score is None and not all(row.text(column) for column in _GRADES):
        return Label(None, harmful=False)
    local, capable = map(row.flag, _GRADES)
    return Label(score, harmful=capable and not local)


def read_groups(path: Path, by: str | None = None) -> dict[str, list[Label]]:
    if by is None:
        return {"all": [label_of(row) for row in read_rows(path, COLUMNS)]}
    column = column_name(by)
    groups = defaultdict(list)
    for row in read_rows(path, (*COLUMNS, column)):
        groups[row.text(column) or "(empty)"].append(label_of(row))
    return dict(groups)
