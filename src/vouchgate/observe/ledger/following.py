"""Follow the ledger as it grows."""

import time
from collections.abc import Iterator
from pathlib import Path

from vouchgate.observe.ledger.reader import Filter, reading
from vouchgate.observe.ledger.rows import COLUMNS, Row, from_values

_POLL_SECONDS = 0.25
_AT_ONCE = 500


def follow(path: Path, only: Filter, earlier: int) -> Iterator[Row]:
    """The last `earlier` rows, then each new one, for ever. The file may come later."""
    with reading(path, only) as reader:
        before = reader.select("rowid", f"ORDER BY rowid DESC LIMIT 1 OFFSET {earlier:d}")
        (seen,) = next(before, (0,))
    while True:
        # Rows are given out with the file closed, so a stalled pipe holds up no checkpoint.
        with reading(path, only) as reader:
            (newest,) = next(reader.narrowed(route=None).select("ifnull(max(rowid), 0)"))
            if newest < seen:  # the file was emptied or replaced
                seen = 0
            ending = f"AND rowid > {seen:d} ORDER BY rowid LIMIT {_AT_ONCE}"
            found = list(reader.select(f"rowid,{','.join(COLUMNS)}", ending))
        yield from (from_values(values[1:]) for values in found)
        if len(found) == _AT_ONCE:
            seen = found[-1][0]
        else:
            seen = newest
            time.sleep(_POLL_SECONDS)
