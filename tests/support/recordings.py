"""The requests of real clients, from `tests/recordings`."""

import json
import lzma
from pathlib import Path

from tests.support.script import Call

FOLDER = Path(__file__).parents[1] / "recordings"


def conversations():
    """Each conversation's requests in order, by name. They are fresh copies, free to change."""
    return {
        path.name.removesuffix(".jsonl.xz"): [
            _call(serial, **json.loads(line))
            for serial, line in enumerate(lzma.decompress(path.read_bytes()).splitlines())
        ]
        for path in sorted(FOLDER.glob("*.jsonl.xz"))
    }


def padded(value):
    """With results long enough that a digest always pays."""
    if isinstance(value, list):
        return list(map(padded, value))
    if not isinstance(value, dict):
        return value
    if not value.keys() & {"tool_call_id", "tool_use_id", "output"} or "tools" in value:
        return {key: padded(item) for key, item in value.items()}
    return value | {"output" if "output" in value else "content": "lorem " * 1000}


def _call(serial, path, headers, body):
    headers = {name.lower(): value for name, value in headers.items()}
    return Call(serial, path, headers, json.dumps(body).encode(), body)
