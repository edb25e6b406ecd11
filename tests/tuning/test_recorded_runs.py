import json

import pytest

from vouchgate.errors import DataError
from vouchgate.tuning.runs.recorded import read_runs


@pytest.mark.parametrize(
    "reply",
    [
        {"tool_calls": [{"id": "1", "name": "cancel", "args": {}}]},
        {"content": [{"type": "tool-call", "toolCallId": "1", "toolName": "cancel"}]},
    ],
)
def test_a_run_is_not_scored_without_its_calls(tmp_path, reply):
    messages = [{"role": "user", "content": "Cancel it."}, {"role": "assistant", **reply}]
    (path := tmp_path / "runs.jsonl").write_text(json.dumps({"messages": messages}))
    with pytest.raises(DataError, match="row 1: has a tool call with no"):
        list(read_runs(path))
