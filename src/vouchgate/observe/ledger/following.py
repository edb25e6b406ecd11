"""Follow the ledger as it grows."""

import time
from collections.abc import Iterator
from pathlib import Path

from vouchgate.observe.ledger.reader import Filter, reading
from vouchgate.observe.ledger.rows import COLUMNS, Row, from_values

_POLL_SECONDS = 0.25
_AT_ONCE = 500
_START = (0, "")


def follow(path: Path, only: Filter, earlier: int) -> Iterator[Row]:
    """The last `earlier` rows, then each new one, for ever. The file may come later."""
    with reading(path, only) as reader:
        before = reader.select("rowid, id", f"ORDER BY rowid DESC LIMIT 1 OFFSET {earlier:d}")
        seen, seen_id = next(before, _START)
    while True:
        # Rows are given out with the file closed, so a stalled pipe holds up no checkpoint.
        with reading(path, only) as reader:
            every = reader.narrowed(route=None)
            newest = next(every.select("rowid, id", "ORDER BY rowid DESC LIMIT 1"), _START)
            if next(every.select("id", f"AND rowid = {seen:d}"), None) != (seen_id,):
                seen = 0  # the file was emptied or replaced
            ending = f"AND rowid > {seen:d} ORDER BY rowid LIMIT {_AT_ONCE}"
            found = list(reader.select(f"rowid,{','.join(COLUMNS)}", ending))
        yield from (from_values(values[1:]) for values in found)
        if len(found) == _AT_ONCE:
            seen, seen_id = found[-1][:2]
        else:
            seen, seen_id = newest
            time.sleep(_POLL_SECONDS)
