"""The ledger's file and tables. This imports nothing of ours, so that `status` starts quickly."""

import hashlib

FILE_NAME = "ledger.db"
BLOCK_ROWS = 2048  # part of the format

# Append only. The version of a file is the number of these that it has been through.
MIGRATIONS = (
    (
        """CREATE TABLE decisions (
            id TEXT NOT NULL, time REAL NOT NULL, route TEXT NOT NULL, mode TEXT NOT NULL,
            caller TEXT NOT NULL, outcome TEXT NOT NULL, seconds REAL NOT NULL,
            tier TEXT, reason TEXT, model TEXT, gate_seconds REAL,
            spent_usd REAL NOT NULL, unpriced INTEGER NOT NULL, estimated INTEGER NOT NULL,
            baseline_usd REAL, projected_usd REAL, conversation TEXT, has_steps INTEGER,
            shadow_tier TEXT, shadow_reason TEXT, branch TEXT, score REAL, threshold REAL,
            prompt_version TEXT, local_model TEXT, capable_model TEXT, judge_model TEXT,
            task TEXT, attempt TEXT, answer TEXT, calls TEXT NOT NULL, labels TEXT, evidence TEXT
        )""",
        "CREATE INDEX decisions_by_id ON decisions (id)",
        "CREATE INDEX decisions_by_time ON decisions (time)",
        "CREATE TABLE drops (time REAL NOT NULL, count INTEGER NOT NULL)",
        "CREATE TABLE prefixes (key TEXT PRIMARY KEY, time REAL NOT NULL,"
        " tokens INTEGER NOT NULL, diverted INTEGER NOT NULL) WITHOUT ROWID",
    ),
    ("ALTER TABLE decisions ADD COLUMN trace TEXT",),
    (
        "ALTER TABLE decisions ADD COLUMN max_loss REAL",
        "ALTER TABLE decisions ADD COLUMN audit TEXT",
        "ALTER TABLE decisions ADD COLUMN agrees INTEGER",
        "ALTER TABLE decisions ADD COLUMN feedback INTEGER",
        "CREATE TABLE accounts (route TEXT PRIMARY KEY, time REAL NOT NULL, book TEXT NOT NULL)",
    ),
    (
        "CREATE TABLE new_feedback (id TEXT PRIMARY KEY)",
        "ALTER TABLE decisions ADD COLUMN key_name TEXT",
        "ALTER TABLE decisions ADD COLUMN reply_id TEXT",
        "ALTER TABLE decisions ADD COLUMN run TEXT",
        "ALTER TABLE decisions ADD COLUMN is_background INTEGER",
        "ALTER TABLE decisions ADD COLUMN is_local INTEGER",
        "CREATE INDEX decisions_by_reply ON decisions (reply_id, time) WHERE reply_id IS NOT NULL",
        "CREATE INDEX decisions_by_run ON decisions (run, time) WHERE run IS NOT NULL",
        "CREATE INDEX decisions_by_reason ON decisions (reason, time)",
        "CREATE INDEX decisions_by_shadow_reason ON decisions (shadow_reason, time)"
        " WHERE shadow_reason IS NOT NULL",
        "CREATE INDEX decisions_unserved ON decisions (outcome, time) WHERE outcome != 'served'",
        "CREATE TABLE known_prices (document TEXT NOT NULL)",
        """CREATE TABLE blocks (
            block INTEGER PRIMARY KEY, claim BLOB NOT NULL,
            first_time REAL, last_time REAL, last_row INTEGER, last_id TEXT
        )""",
        # The sums without a caller are everyone's.
        "CREATE TABLE block_sums (block INTEGER NOT NULL, caller TEXT, part BLOB NOT NULL)",
        "CREATE INDEX block_sums_by_block ON block_sums (block, caller)",
        # A ledger that was dumped and restored has other rowids.
        """CREATE VIEW summed_blocks AS SELECT block, first_time, last_time FROM blocks
            WHERE last_id = (SELECT id FROM decisions WHERE rowid = last_row)""",
        """CREATE TRIGGER block_dropped AFTER DELETE ON blocks BEGIN
            DELETE FROM block_sums WHERE block = old.block;
        END""",
        f"""CREATE TRIGGER decision_changed AFTER UPDATE ON decisions BEGIN
            DELETE FROM blocks WHERE block = old.rowid / {BLOCK_ROWS};
        END""",
        # The rowids of the newest rows are used again, so an earlier block can fill further.
        f"""CREATE TRIGGER decision_deleted AFTER DELETE ON decisions BEGIN
            DELETE FROM blocks WHERE block = old.rowid / {BLOCK_ROWS};
            DELETE FROM blocks WHERE block >= (SELECT max(rowid) FROM decisions) / {BLOCK_ROWS};
        END""",
        "CREATE TABLE clock (believed REAL NOT NULL, doubted REAL)",
        "CREATE TABLE steps_back (last_row INTEGER PRIMARY KEY, time REAL NOT NULL)",
    ),
)

SAVED = (
    "CASE WHEN mode IN ('passthrough', 'off') THEN 0"
    " WHEN NOT unpriced THEN baseline_usd - spent_usd END"
)


def run_name(id: str) -> str:
    """A run's or a session's id as it is stored: hashed, as in a request's `Identity`."""
    return hashlib.sha256(id.encode(errors="replace")).hexdigest()
