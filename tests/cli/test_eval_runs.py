"""`vouchgate eval --runs`"""

import gzip
import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tests.support.histories import FAILED, OK, assistant, run, user
from vouchgate.cli import app
from vouchgate.errors import DataError

GOOD = [*run(OK, task="Count the files."), assistant("Three.")]
BAD = [*run(FAILED, task="Count the files."), assistant("I cannot.")]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def replay(rows, *options, name="runs.jsonl", out="out.jsonl"):
    data = "\n".join(map(json.dumps, rows)).encode()
    Path(name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    arguments = ["eval", "--runs", name, "--out", out, *options]
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def written(field):
    return [json.loads(line)[field] for line in Path("out.jsonl").read_text().splitlines()]


def paired(**changes):
    """The small model fails one task in four, and shows it."""
    return [
        {"task": task, "model": model, "cost": cost, "success": good}
        | {"messages": GOOD if good else BAD}
        | changes
        for task in range(8)
        for model, cost, good in (("small", 1, task % 4 > 0), ("big", 11, True))
    ]


def test_messages_are_enough():
    result = replay([{"id": "a", "messages": GOOD}, {"messages": BAD}], name="runs.jsonl.gz")
    assert (result.exit_code, written("id")) == (0, ["a", 2])
    assert written("risk")[0] < written("risk")[1]


def test_labels_spelling_and_what_follows_the_last_reply_do_not_change_the_risk():
    parts = [one | {"content": [{"type": "text", "text": one["content"] or ""}]} for one in GOOD]
    use = {"type": "tool_use", "id": "1", "name": "bash", "input": {"command": "do"}}
    result = {"type": "tool_result", "tool_use_id": "1", "content": OK}
    anthropic = [GOOD[0], assistant([use]), user([result]), GOOD[-1]]
    forms = (GOOD, parts, json.dumps(GOOD), anthropic, [*GOOD, user("Wrong! I cannot use it.")])
    replay([{"messages": form, "success": index % 2} for index, form in enumerate(forms)])
    assert len({*written("risk")}) == 1


def test_a_run_that_stops_short_is_scored_as_worse():
    replay([{"messages": GOOD[:end]} for end in (4, 3, 2, 1, 0)])
    whole, *cut = written("risk")
    assert whole < min(cut)


def test_escalating_is_compared_with_random_mixing_of_the_same_cost():
    report = json.loads(replay(paired(), "--json").stdout)
    assert report["models"]["small"]["rules"]["risk"]["auroc"]["value"] == 1
    (mixing,) = report["mixings"]
    point = mixing["points"][2]
    assert (mixing["capable"], point["escalated"], point["success"]) == ("big", 0.25, 1)
    assert point["cost"] == 1 + 11 / 4
    assert point["random_success"] == pytest.approx(0.75 + 0.25 * (11 / 4) / (11 - 1))


def test_without_costs_random_mixing_escalates_as_many():
    assert "81.2%" in replay(paired(cost=None)).stdout


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"id": 1}, "has no `messages`"),
        ({"messages": "hello"}, "`messages` is not a JSON list"),
        ({"messages": [{"role": "robot"}]}, "robot"),
        ({"messages": GOOD, "success": "maybe"}, "`success`"),
        ({"messages": GOOD, "cost": -1}, "`cost`"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_written(row, cause):
    with pytest.raises(DataError, match=f"row 2: .*{cause}"):
        replay([{"messages": GOOD}, row])
    assert not Path("out.jsonl").exists()


@pytest.mark.parametrize("out", ["./runs.jsonl", "vouchgate.toml"])
def test_out_replaces_neither_the_runs_nor_a_config(out):
    Path("vouchgate.toml").write_text("schema_version = 1")
    with pytest.raises(DataError, match="would overwrite"):
        replay([{"messages": GOOD}], out=out)


def test_options_for_questions_are_refused():
    assert replay([{"messages": GOOD}], "--embedded").exit_code == 2
