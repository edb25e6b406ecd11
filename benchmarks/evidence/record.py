"""Run `vouchgate eval` on the embedded models with every source of evidence, and keep the figures.

    python benchmarks/evidence/record.py FOLDER svamp=svamp.jsonl efficientqa=efficientqa.jsonl

Each line of a file has a `question` and its `answers`. SVAMP is published by Patel et al., at
arkilpatel/SVAMP, and EfficientQA by Google, at google-research-datasets/natural-questions. The
results go to FOLDER, where a later run resumes them, and their figures to figures.csv.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
from contextlib import ExitStack
from itertools import product
from pathlib import Path

from vouchgate import embedded

FIGURES = Path(__file__).with_name("figures.csv")
SOURCES = ("readout", "confidence", "grounding", "signs", "agreement")
MODELS = {
    "local": "360M",
    "witness": "ibm-granite/granite-3.3-2b-instruct:Q4_0",
    "capable": "135M",  # `eval` needs one, but the references are what label the answers
}
AT_ONCE = 8
TIMED = 20  # the first questions are asked one at a time, and only their times are kept
BRIEF = 'system_prompt = "Answer briefly."\nextra_body = { temperature = 0 }'
TARGETS = {"local": BRIEF, "witness": BRIEF, "capable": "extra_body = { n_predict = 1 }"}
ROUTE = f"""
[routes.gate]
id = "gate"
type = "vgr"
mode = "active"
local_target = "local"
cloud_target = "capable"
witness_target = "witness"
evidence = {json.dumps(SOURCES)}
task_typing = false
thresholds = {{ default = 0 }}  # so that no answer is deliberated on
deadline_seconds = 3600
"""


def config_for(servers):
    tables = (
        f'[llm_clients.{name}]\nformat = "openai_chat"\nbase_url = "{server.base_url}"\n'
        f'api_key_env = "{name}"\ntimeout_ms = 3600000\n'
        f'[targets.{name}]\nid = "{server.model}"\nllm_client = "{name}"\n{TARGETS[name]}\n'
        for name, server in servers.items()
    )
    return "schema_version = 1\n" + "".join(tables) + ROUTE


def evaluate(folder, sets, limit):
    with ExitStack() as stack:
        servers = {
            name: stack.enter_context(
                embedded.running(embedded.fetch(model), context_window=1024, slots=AT_ONCE)
            )
            for name, model in MODELS.items()
        }
        (config := folder / "gate.toml").write_text(config_for(servers))
        keys = {name: server.api_key for name, server in servers.items()}
        for (count, at_once), name in product([(TIMED, 1), (limit, AT_ONCE)], sets):
            is_sums = name in ("svamp", "gsm8k")
            kind = (
                "--grade number --max-tokens 160" if is_sums else "--grade contains --max-tokens 48"
            )
            options = f"--limit {count} --concurrency {at_once} {kind}".split()
            files = [sets[name], "--config", config, "--out", folder / f"{name}.jsonl"]
            command = [sys.executable, "-m", "vouchgate", "eval", *files, *options]
            subprocess.run(command, env=os.environ | keys, check=True)


def figures_of(name, result, is_timed):
    """No text: only what each source found, how long that took, and the grade."""
    seconds = {"attempt": sum(call["seconds"] for call in result["local"]["calls"])}
    seconds |= {source: result["evidence_seconds"].get(source, 0) for source in SOURCES}
    return {
        "set": name,
        "right": json.dumps(result["local_correct"]),
        "length": len(result["local"]["text"] or ""),
        **{source: json.dumps(result["evidence"].get(source)) for source in SOURCES},
        **{f"{one}_seconds": f"{spent:.3g}" * is_timed for one, spent in seconds.items()},
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="+", metavar="NAME=FILE")
    parser.add_argument("--limit", type=int, default=300)
    options = parser.parse_args()
    sets = dict(given.split("=", 1) for given in options.sets)
    options.folder.mkdir(exist_ok=True)
    evaluate(options.folder, sets, options.limit)
    rows = [
        figures_of(name, json.loads(line), number < TIMED)
        for name in sets
        for number, line in enumerate((options.folder / f"{name}.jsonl").read_bytes().splitlines())
    ]
    with FIGURES.open("w", newline="") as file:
        table = csv.DictWriter(file, rows[0], lineterminator="\n")
        table.writeheader()
        table.writerows(rows)


if __name__ == "__main__":
    main()
