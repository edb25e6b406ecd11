"""Prices for a scripted gateway, and its ledger's rows."""

from contextlib import closing

from vouchgate.database import open_database
from vouchgate.observe.ledger.reader import Filter, reading
from vouchgate.observe.ledger.rows import COLUMNS, FILE_NAME, MIGRATIONS, to_values

CLOUD_PRICE = {"input": 3, "output": 15, "cache_read": 0.3, "cache_write": 3.75}
PRICED = {"local": {"price": {"input": 0, "output": 0}}, "cloud": {"price": CLOUD_PRICE}}
WITH_TEXT = {"ledger": {"record_text": True}}


def stored(path, **only):
    with reading(path, Filter(**only)) as reader:
        return list(reader.rows())


async def rows_of(gateway, **only):
    await gateway.gate.ledger.flush()
    return stored(gateway.gate.ledger.path, **only)


def store(folder, rows):
    """Put rows into the folder's ledger as they are, whatever their age. Gives its path."""
    path = folder / FILE_NAME
    insert = f"INSERT INTO decisions ({','.join(COLUMNS)}) VALUES ({','.join('?' * len(COLUMNS))})"
    with closing(open_database(path, MIGRATIONS, 1)) as db, db:
        db.execute("BEGIN")
        db.executemany(insert, map(to_values, rows))
    return path
