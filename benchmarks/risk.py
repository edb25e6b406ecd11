"""Fit the risk score's weights, and measure them on tasks that were held out.

    python benchmarks/risk.py TAU2.jsonl.gz AGENTDOJO.jsonl.gz [--write]

Each file holds runs as `vouchgate eval --runs` reads them, with `success`, `model` and `task`.
The shipped weights come from tau2-bench retail (Sierra, MIT; runs from codesque16/tau2-bench) and
AgentDojo's banking and workspace tasks (ETH Zurich, MIT; runs from sequrity-ai/agentdojo).
"""

import argparse
import zlib
from pathlib import Path

import numpy as np

from vouchgate.conversation.turns import current_turn
from vouchgate.policy import risk_weights
from vouchgate.policy.risk import RISKY
from vouchgate.policy.risk_signals import signals_of
from vouchgate.tuning.runs.recorded import read_runs

# The least that a signal may weigh, in log-odds. For the others it is 0. These are judgements,
# not fits: the runs have no code, so the last three stay as they are.
PRIORS = {
    "claim_without_work": 1.0,
    "gives_up": 1.0,
    "repeats": 0.4,
    "ungrounded": 0.5,
    "last_check_failed": 2.2,  # enough by itself to make a run risky
    "untested_edits": 0.7,
    "long_run": 0.7,
    "rework": 0.7,
}
FOLDS = 5
RIDGE = 5
SWEEPS = 60
RESAMPLES = 1000


def descend(x, failed, least, ridge, offset=0.0):
    """Logistic regression by Newton steps on one weight at a time, none going below `least`."""
    weights = np.maximum(least, 0.0)
    log_odds = x @ weights + offset
    for _ in range(SWEEPS):
        for index, column in enumerate(x.T):
            chance = 1 / (1 + np.exp(-log_odds))
            slope = column @ (chance - failed) + ridge[index] * weights[index]
            curve = column**2 @ (chance * (1 - chance)) + ridge[index]
            step = max(np.clip(-slope / curve, -1, 1), least[index] - weights[index])
            weights[index] += step
            log_odds += step * column
    return weights


def fit(names, x, failed, models):
    """Each model has its own intercept, so that no weight is earned by telling models apart."""
    own = models[:, None] == np.unique(models)
    least = [PRIORS.get(name, 0) for name in names] + [-np.inf] * own.shape[1]
    ridge = [RIDGE] * len(names) + [0.01] * own.shape[1]
    weights = descend(np.c_[x, own], failed, least, ridge)[: len(names)]
    (bias,) = descend(np.ones((len(x), 1)), failed, [-np.inf], [0], x @ weights)
    return weights, bias


def auroc(risks, failed, counts):
    """One for each row of `counts`, which says how often each run is drawn."""
    beats = (np.sign(risks[failed, None] - risks[~failed]) + 1) / 2
    bad, good = counts[:, failed], counts[:, ~failed]
    with np.errstate(invalid="ignore"):
        return ((bad @ beats) * good).sum(1) / (bad.sum(1) * good.sum(1))


def shown(values):
    low, high = np.nanpercentile(values[1:], (2.5, 97.5))
    return f"{values[0]:.3f} [{low:.3f}, {high:.3f}]"


def report(risks, failed, models, tasks):
    """Intervals are from resampling tasks, as runs of one task are not independent."""
    distinct, task_of = np.unique(tasks, return_inverse=True)
    size = len(distinct)
    draws = np.random.default_rng(0).multinomial(size, np.ones(size) / size, RESAMPLES)
    counts = np.r_[np.ones((1, size)), draws][:, task_of]
    areas = []
    for model in np.unique(models):
        own = models == model
        areas.append(auroc(risks[own], failed[own], counts[:, own]))
        print(f"  {model}: {shown(areas[-1])}")
    print(f"  AUROC, mean within models: {shown(np.nanmean(areas, 0))}")
    print(f"  mean risk: {risks.mean():.2f}, and the share that failed: {failed.mean():.2f}")
    for name, some in (("failed", failed), ("good", ~failed)):
        picked = counts[:, some] @ (risks[some] > RISKY) / counts[:, some].sum(1)
        print(f"  {name} runs above {RISKY}: {shown(picked)}")


def module(names, weights, bias):
    lines = "".join(f'    "{n}": {w:.2f},\n' for n, w in zip(names, weights, strict=True))
    heading = '"""The risk score\'s weights, in log-odds. `benchmarks/risk.py` writes this file."""'
    return f"{heading}\n\nBIAS = {bias:.2f}\nWEIGHTS = {{\n{lines}}}\n"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--write", action="store_true", help="replace the shipped weights")
    options = parser.parse_args()
    runs = [(file.name, run) for file in options.files for run in read_runs(file)]
    signals = [signals_of(r.request, current_turn(r.request.messages), r.answer) for _, r in runs]
    names, x = [*signals[0]], np.array([[*row.values()] for row in signals], float)
    rows = [(file, not r.labels.success, r.labels.model, r.labels.task) for file, r in runs]
    files, failed, models, tasks = map(np.array, zip(*rows, strict=True))
    folds = np.array([zlib.crc32(task.encode()) % FOLDS for task in tasks])
    risks = np.zeros(len(runs))
    for held in (folds == fold for fold in range(FOLDS)):
        weights, bias = fit(names, x[~held], failed[~held], models[~held])
        risks[held] = 1 / (1 + np.exp(-(x[held] @ weights + bias)))
    for file in np.unique(files):
        print(f"{file}, on held-out tasks")
        report(*(column[files == file] for column in (risks, failed, models, tasks)))
    text = module(names, *fit(names, x, failed, models))
    print(text)
    if options.write:
        Path(risk_weights.__file__).write_text(text, "utf-8")


if __name__ == "__main__":
    main()
