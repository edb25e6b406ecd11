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
from pathlib import Path

from vouchgate import embedded

FIGURES = Path(__file__).with_name("figures.csv")
SOURCES = ("readout", "confidence", "grounding", "signs", "agreement")
MODELS = {
    "local": "ibm-granite/granite-3.3-2b-instruct:Q4_0",
    "witness": "HuggingFaceTB/SmolLM3-3B:Q4_0",
    "capable": "135M",  # `eval` needs one, but the references are what label the answers
}
BRIEF = "Reply with only the answer, in as few words as you can."
BARE = (
    "You are a quiz contestant. Say only the answer: a bare number, a name or a few words. Never"
    " write a sentence or a calculation. For example: 7. Or: Lima. /no_think"
)
TARGETS = {
    "local": f'system_prompt = "{BRIEF}"\nextra_body = {{ temperature = 0 }}',
    "witness": f'system_prompt = "{BARE}"\nextra_body = {{ temperature = 0 }}',
    "capable": "extra_body = { n_predict = 1 }",
}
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
            name: stack.enter_context(embedded.running(embedded.fetch(model), context_window=1024))
            for name, model in MODELS.items()
        }
        (config := folder / "gate.toml").write_text(config_for(servers))
        keys = {name: server.api_key for name, server in servers.items()}
        for name, file in sets.items():
            grade = "number" if name in ("svamp", "gsm8k") else "contains"
            options = f"--limit {limit} --max-tokens 32 --grade {grade}".split()
            files = [file, "--config", config, "--out", folder / f"{name}.jsonl"]
            command = [sys.executable, "-m", "vouchgate", "eval", *files, *options]
            subprocess.run(command, env=os.environ | keys, check=True)


def figures_of(name, result):
    """No text: only what each source found, how long that took, and the grade."""
    seconds = {"attempt": sum(call["seconds"] for call in result["local"]["calls"])}
    seconds |= {source: result["evidence_seconds"].get(source, 0) for source in SOURCES}
    return {
        "set": name,
        "right": json.dumps(result["local_correct"]),
        **{source: json.dumps(result["evidence"].get(source)) for source in SOURCES},
        **{f"{source}_seconds": f"{spent:.3g}" for source, spent in seconds.items()},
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
        figures_of(name, json.loads(line))
        for name in sets
        for line in (options.folder / f"{name}.jsonl").read_bytes().splitlines()
    ]
    with FIGURES.open("w", newline="") as file:
        table = csv.DictWriter(file, rows[0], lineterminator="\n")
        table.writeheader()
        table.writerows(rows)


if __name__ == "__main__":
    main()
