import json
import random
import re
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tests.support.gateway import KEY, config_text, running_gateway
from tests.support.histories import BASH, step, user
from tests.support.process import finished
from tests.support.script import score
from vouchgate import prompts
from vouchgate.cli import app
from vouchgate.config import load_config
from vouchgate.errors import ConfigError, VouchgateError

pytestmark = pytest.mark.slow

MODELS = {
    "local_model": "small",
    "judge_model": "small",
    "capable_model": "big",
    "prompt_version": prompts.VERSION,
}
OUT = ("--out", "calibration.json")
CONFIG = ("--config", "gate.toml")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CLOUD_KEY", KEY)
    configure()


def configure(url="http://127.0.0.1:9", **route):
    Path("gate.toml").write_text(config_text(url, calibration="calibration.json", **route))
    return Path("gate.toml")


def rows(count, score, right=True, branch="answer", **columns):
    row = {"score": score, "local_correct": right, "capable_correct": True, "branch": branch}
    return [row | columns] * count


def save(table):
    Path("scores.jsonl").write_text("".join(json.dumps(row) + "\n" for row in table))


def calibrate(table, *options):
    save(table)
    return CliRunner().invoke(app, ["calibrate", "scores.jsonl", *options], catch_exceptions=False)


def groups(table, *options):
    return json.loads(calibrate(table, "--json", *options).stdout)["groups"]


def thresholds(table, *options):
    return {name: fit["threshold"] for name, fit in groups(table, *options).items()}


async def test_json_is_all_that_is_printed():
    save(rows(60, 0.9) + rows(40, 0.4, right=False) + rows(1, None, right=None))
    status, output = await finished("calibrate", "scores.jsonl", "--json")
    found = json.loads(output)["groups"]["all"]
    assert (status, found["threshold"], found["rows"], found["served"]) == (0, 0.9, 101, 60)


def test_the_variable_names_the_config(monkeypatch):
    monkeypatch.setenv("VOUCHGATE_CONFIG", "gate.toml")
    assert thresholds(rows(50, 0.9)) == {"all": 0.9}
    assert thresholds(rows(50, 0.9), *OUT) == {"answer": 0.9}


@pytest.mark.parametrize("name", ["gate.toml", "staging.toml", "gate.conf"])
def test_no_config_is_overwritten_even_if_it_is_not_in_use(name):
    Path(name).write_text(text := Path("gate.toml").read_text())
    with pytest.raises(VouchgateError, match="would overwrite"):
        calibrate(rows(50, 0.9, **MODELS), "--out", name)
    assert Path(name).read_text() == text


def test_an_answer_that_both_tiers_get_wrong_is_no_harm():
    assert thresholds(rows(50, 0.2, right=False, capable_correct=False)) == {"all": 0.2}


def test_groups_are_fitted_alone_but_a_route_s_branches_share_the_risk():
    table = rows(59, 0.9) + rows(58, 0.8, branch="chat") + rows(5, None, branch=None)
    assert thresholds(table, "--by", "Branch") == {"answer": 0.9, "chat": 0.8, "(empty)": None}
    assert thresholds(table, *OUT, *CONFIG) == {"answer": 0.9, "chat": None}


def test_a_group_s_name_is_one_name_however_its_accents_are_stored():
    table = rows(25, 0.9, topic="caf\u00e9") + rows(25, 0.8, topic="cafe\u0301 ")
    assert thresholds(table, "--by", "topic") == {"café": 0.8}


def test_groups_whose_names_look_alike_are_pointed_out():
    table = [row for name in ("Law", "law.", "C", "C++") for row in rows(1, 0.9, topic=name)]
    result = calibrate(table, "--by", "topic", "--json")
    assert len(json.loads(result.stdout)["groups"]) == 4
    assert re.fullmatch(r"'Law' and 'law\.' are separate groups.*\n", result.stderr)


def test_a_spreadsheet_gives_what_the_clean_file_gives():
    clean = groups(rows(60, 0.9) + rows(40, 0.4, right=False) + rows(1, None))
    lines = ["Scores, May", "", "Score;Local Correct;CAPABLE_CORRECT", ";yes;1", ";;"]
    lines += ["0,9;TRUE;TRUE"] * 60 + ["40%;FALSE;TRUE"] * 40
    Path("sheet.csv").write_text("\n".join(lines), "utf-8-sig", newline="\r\n")
    output = CliRunner().invoke(app, ["calibrate", "sheet.csv", "--json"]).stdout
    assert json.loads(output)["groups"] == clean


def test_the_table_keeps_every_digit_and_says_what_is_missing():
    table = rows(50, 0.123456789012) + rows(40, 0.9, branch="[b]\x1b[2J\nx")
    output = calibrate(table, "--by", "branch").stdout
    assert re.search(r"answer +50 +0\.123456789012 +100\.0%", output)
    assert "[b]\\x1b[2J x: nothing is safe to serve. 5 more labels could" in output


def test_a_useless_judge_is_blamed_and_not_the_number_of_labels():
    output = calibrate(rows(100, 0.95) + rows(100, 0.95, right=False)).stdout
    assert "nothing is safe to serve. The judge's score is no better than chance" in output
    assert "more labels" not in output


def test_rows_with_no_score_are_pointed_out_as_they_loosen_the_bound():
    scored = rows(60, 0.9) + rows(10, 0.4, right=False)
    assert "no score" not in calibrate(scored).stdout
    output = calibrate(scored + rows(330, None)).stdout
    assert re.search(r"(?s)all +400 +0\.4 .*all: no score in 330 of 400 rows", output)


@pytest.mark.parametrize(
    "options",
    [
        ("--max-harm", "5"),
        ("--max-harm", "nan"),
        ("--confidence", "1"),
        CONFIG,
        ("--max-spend", "0"),
        (*OUT, "--by", "x"),
    ],
)
def test_options_that_make_no_sense_are_refused(options):
    assert calibrate(rows(50, 0.9, **MODELS), *options).exit_code == 2
    assert not Path("calibration.json").exists()


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (rows(1, 0.9), ("--by", "pair"), "no row has `pair`"),
        (rows(1, 0.9, right=None), (), "row 1: `local_correct` is empty"),
        (rows(1, 0.9) + [{"note": "to do"}] * 50, (), "row 2: has no score and no grade"),
        (rows(1, 0.9), OUT, "does not record local_model, .*--config"),
        (rows(1, 0.9), (*OUT, *CONFIG, "--route", "direct"), "one of: gw"),
        (rows(1, 0.9, local_model="old"), (*OUT, *CONFIG), 'local_model "old", but .* "small"'),
        (rows(1, 1, **MODELS) + rows(1, 1, judge_model="b"), OUT, "row 2: `judge_model` is 'b'"),
        (rows(1, 0.9, branch="anwser"), OUT, "row 1: `branch` is 'anwser'"),
        (rows(1, 0.9, branch=""), OUT, "row 1: has a score but no `branch`"),
        (rows(1, 0.9, branch="coding"), OUT, "no row has a `branch` that a score decides"),
        (rows(1, 0.9, **MODELS), ("--out", "./scores.jsonl"), "would overwrite"),
        (rows(1, 0.9, **MODELS), ("--out", "no/such.json"), "cannot be written"),
    ],
)
def test_a_bad_file_is_explained(table, options, message):
    with pytest.raises(VouchgateError, match=message):
        calibrate(table, *options)
    assert {path.name for path in Path().iterdir()} == {"gate.toml", "scores.jsonl"}


def test_start_up_names_what_the_bound_leaves_out(tmp_path, monkeypatch):
    calibrate(rows(99, 0.9, **MODELS) + rows(9, 0.9, branch="chat"), *OUT)
    monkeypatch.chdir(tmp_path.parent)
    uncovered, closed, unchecked = load_config(tmp_path / "gate.toml").warnings
    assert re.search("does not cover .*: default, agentic", uncovered)
    assert closed.endswith("always escalate: chat.")
    assert unchecked.endswith("task_typing, min_readout_mass.")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"local": {"id": "new"}}, 'local_model "small", but the route has "new"'),
        ({"cloud": {"id": "new"}}, 'capable_model "big"'),
        ({"judge_target": "cloud"}, 'judge_model "small"'),
        ({"task_typing": False}, "task_typing true"),
        ({"min_readout_mass": 0.4}, "min_readout_mass 0.5"),
    ],
)
def test_a_route_that_has_changed_does_not_start(change, message):
    configure(min_readout_mass=0.5)
    calibrate(rows(50, 0.9), *OUT, *CONFIG)
    load_config(configure(min_readout_mass=0.6))
    with pytest.raises(ConfigError, match=f"routes.gw.calibration: .*{message}.*vouchgate eval"):
        load_config(configure(**{"min_readout_mass": 0.5} | change))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (prompts.VERSION, "p0", 'prompt_version "p0"'),
        ('"format_version": 1', '"format_version": 2, "new": 1', "has format version 2"),
        ('"threshold": 0.8', '"threshold": -1', "not a calibration file .*threshold"),
        ('"answer"', '"coding"', "not a calibration file .*coding"),
        ("}", "", "not a calibration file"),
    ],
)
def test_a_file_that_is_stale_or_damaged_stops_start_up(old, new, message):
    with pytest.raises(ConfigError, match="No such file"):
        load_config("gate.toml")
    calibrate(rows(50, 0.8), *OUT, *CONFIG)
    path = Path("calibration.json")
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(ConfigError, match=message):
        load_config("gate.toml")


async def test_each_branch_runs_as_it_was_fitted(backend):
    config = configure(backend.url, cloud_judge_target="cloud")
    stepless = rows(50, 0.6, branch="agentic") + rows(50, 0.9, branch="default")
    worked = rows(99, 0.4, branch="agentic", has_steps=True)
    fitted = thresholds(stepless + worked + rows(9, 1, branch="chat"), *OUT, *CONFIG)
    assert fitted == {"default": 0.6, "agentic": 0.4, "chat": None}
    backend.on(deliberation="yes", evidence="yes", answer="yes")
    async with running_gateway(load_config(config)) as gateway:
        for number, (label, steps, readout, tier, checks) in enumerate(
            [
                ("abstain", [], 0.6, "local", ["readout"]),
                ("agentic", [], 0.6, "local", ["readout"]),
                ("agentic", [], 0.59, "capable", ["readout"]),
                ("agentic", step("1", "ok"), 0.4, "local", ["readout"]),
                ("agentic", step("1", "ok"), 0.39, "capable", ["readout"]),
                ("chat", [], 1, "capable", []),
                ("answer", [], 0.1, "local", ["readout", "answer"]),
            ]
        ):
            backend.calls.clear()
            backend.on(typing=label, readout=score(readout))
            result = await gateway.chat([user(f"Task {number}"), *steps], tools=[BASH])
            asked = [p for p in backend.purposes if p not in ("attempt", "typing", "serve")]
            assert (result.tier, asked) == (tier, checks), number


async def test_a_custom_check_can_only_object_in_a_calibrated_branch(backend, tmp_path):
    (tmp_path / "mine.py").write_text("def check(task, answer):\n    return 'good' in task\n")
    config = configure(backend.url, custom_checks=["mine.py:check"])
    passed = rows(50, None, right=False, reason="checked")
    assert thresholds(rows(99, 0.8) + passed, *OUT, *CONFIG) == {"answer": None}
    assert thresholds(rows(99, 0.8), *OUT, *CONFIG) == {"answer": 0.8}
    assert load_config(config).warnings[0].endswith("default, chat, agentic, coding.")
    async with running_gateway(load_config(config)) as gateway:
        for task, label, readout, reason in [
            ("good 1", "answer", 0.8, "verified"),
            ("good 2", "answer", 0.7, "unverified"),
            ("bad", "answer", 0.8, "check_failed"),
            ("good 3", "chat", 0.1, "checked"),
        ]:
            backend.on(typing=label, readout=score(readout))
            assert (await gateway.chat(task)).reason == reason


async def test_a_calibrated_route_keeps_harm_under_the_bound(backend):
    draw = random.Random(0)

    def traffic(count):
        # An overconfident judge: even its best scores are wrong three times in ten.
        for _ in range(count):
            readout = round(draw.random(), 3)
            branch = draw.choice(["answer", "chat", "default"])
            yield from rows(1, readout, draw.random() < 0.7 * readout, branch)

    async def shares(config):
        served = []
        async with running_gateway(config) as gateway:
            for number, row in enumerate(fresh):
                backend.on(typing=row["branch"], readout=score(row["score"]))
                if (await gateway.chat(f"Question {number}")).tier == "local":
                    served.append(row["local_correct"])
        return len(served) / len(fresh), served.count(False) / len(fresh)

    config = configure(backend.url, cloud_judge_target="cloud")
    calibrate(traffic(1500), *OUT, *CONFIG)
    fresh = list(traffic(250))
    assert (await shares(load_config(config, calibrate=False)))[1] > 0.15
    backend.on(deliberation="yes", evidence="yes", answer="yes")
    local_share, harm = await shares(load_config(config))
    assert harm <= 0.05 < local_share
