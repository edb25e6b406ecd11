"""Replay the figures of record.py through the gateway's own learner and loss account.

    python benchmarks/evidence/replay.py [--evidence readout,confidence] [--max-loss 0.05]

A loss is a served answer that the reference faults. The figures have no text, so the learner gets
no features of the request.
"""

import argparse
import csv
import json
import math
import random
from pathlib import Path
from statistics import fmean, median

from vouchgate.evidence import SOURCES
from vouchgate.gate.weighing import STARTING_WEIGHTS, features_of, is_vouched_for
from vouchgate.learning import account as moves
from vouchgate.learning.account import Account, Draws, Result
from vouchgate.learning.learner import Learner
from vouchgate.learning.schedule import Terms
from vouchgate.tuning.evaluation.intervals import auroc

NAMES = ("readout", "confidence", "grounding", "signs", "agreement")
MARKS = (0,)
STREAMS, ANSWERS, RESAMPLES = 10, 2000, 1000


def scored(learner, row, names):
    features = features_of({name: row[name] for name in names})
    features["length"] = math.log10(row["length"] + 1)
    return learner.score(features, MARKS, STARTING_WEIGHTS)


def taught(learner, score, good=None, weight=1):
    learner = learner.after_attempt(MARKS, score.features, STARTING_WEIGHTS, in_vain=None)
    if good is None:
        return learner
    return learner.after_label((), score.features, good=good, weight=weight)


def learned_scores(rows, names):
    """Each row is scored before it is learnt from."""
    learner, scores = Learner(), []
    for row in rows:
        scores.append((score := scored(learner, row, names)).standing)
        learner = taught(learner, score, row["right"])
    return scores


def local_share(rows, names, scores, terms):
    """Streams draw rows with replacement, each with the score that it had before it was learnt."""
    shares = []
    for seed in range(STREAMS):
        lots, account = random.Random(seed), Account()
        for row, score in lots.choices([*zip(rows, scores, strict=True)], k=ANSWERS):
            if not is_vouched_for({name: row[name] for name in names}):
                account = moves.count_answer(account)
                continue
            draws = Draws(lots.random(), lots.random())
            account, outcome = moves.offer(account, terms, score, draws, now=0, timeout=1)
            if outcome.audit:
                result = Result.GOOD if row["right"] else Result.BAD
                account = moves.settle(account, outcome.audit, result)
        shares.append(account.served / ANSWERS)
    return fmean(shares)


def separation(rows, scores):
    pairs = [(s, row["right"]) for s, row in zip(scores, rows, strict=True) if s is not None]
    return auroc([s for s, right in pairs if right], [s for s, right in pairs if not right])


def gain_interval(rows, ours, theirs):
    """Of one AUROC over another, by resampling the rows."""
    lots, gains = random.Random(0), []
    for _ in range(RESAMPLES):
        drawn = lots.choices([*zip(rows, ours, theirs, strict=True)], k=len(rows))
        some, first, second = zip(*drawn, strict=True)
        gains.append(separation(some, first).value - separation(some, second).value)
    gains.sort()
    return gains[RESAMPLES // 40], gains[-RESAMPLES // 40]


def shown(found):
    return f"{found.value:.2f} [{found.low:.2f}, {found.high:.2f}]" if found else "none"


def report(rows, combinations, terms):
    def seconds(name):
        return median(row[f"{name}_seconds"] for row in rows if row[f"{name}_seconds"] is not None)

    print(f"{len(rows)} answers, {sum(row['right'] for row in rows)} right,", end=" ")
    print(f"an attempt takes {seconds('attempt'):.2f} s")
    for name in NAMES:
        values = [None if row[name] is None else SOURCES[name].strength(row[name]) for row in rows]
        count = len(rows) - values.count(None)
        print(f"  {name}: {shown(separation(rows, values))} on {count}, {seconds(name):.4f} s")
    readouts = [row["readout"] or 0 for row in rows]
    base = local_share(rows, ["readout"], readouts, terms)
    print(f"  the readout as the score: {shown(separation(rows, readouts))}, {base:.1%} local")
    for names in combinations:
        scores = learned_scores(rows, names)
        share, (low, high) = (
            local_share(rows, names, scores, terms),
            gain_interval(rows, scores, readouts),
        )
        print(f"  learned from {', '.join(names)}: {shown(separation(rows, scores))},", end=" ")
        print(f"a gain in [{low:+.2f}, {high:+.2f}], {share:.1%} local, {share / base:.2f} times")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "figures", type=Path, nargs="?", default=Path(__file__).with_name("figures.csv")
    )
    parser.add_argument("--evidence", action="append", type=lambda names: names.split(","))
    parser.add_argument("--max-loss", type=float, default=0.05)
    options, sets = parser.parse_args(), {}
    with options.figures.open(newline="") as file:
        for row in csv.DictReader(file):
            sets.setdefault(row.pop("set"), []).append(
                {k: json.loads(v or "null") for k, v in row.items()}
            )
    for name, rows in sets.items():
        print(name, end=": ")
        report(rows, options.evidence or [NAMES[:-1], NAMES], Terms(options.max_loss))


if __name__ == "__main__":
    main()
