"""How often a calibrated threshold breaks its bound, and how much it serves.

    python benchmarks/calibration.py SCORES.jsonl.gz

The file is a score file with a `pair` column. A pair's rows stand for all of its traffic. Each fit
sees labels drawn from them with replacement, and its threshold is then measured on all of them.

The data is not in this repository. The documented figures use the confidence scores that
Zellinger and Thomson published with arXiv 2501.09345 (github.com/mzelling/rational-llm-cascades;
no licence stated, so do not redistribute them): MMLU and TriviaQA, five model pairs each.
TriviaQA's answers are model-labelled.
"""

import argparse
import random
from bisect import bisect_left
from pathlib import Path
from statistics import fmean

from vouchgate.policy.table import Thresholds
from vouchgate.tuning.fit import Label, fit
from vouchgate.tuning.scores import read_groups

FIXED = Thresholds().answer
HEADINGS = (
    "Bound broken",
    "Mean harm",
    "Mean local share",
    "Best in hindsight",
    f"Harm at {FIXED}",
    f"Local share at {FIXED}",
)


def measure(traffic: list[Label], options: argparse.Namespace) -> tuple[float, ...]:
    """One figure for each of `HEADINGS`."""
    scores = sorted(score for score, _ in traffic if score is not None)
    harms = sorted(score for score, harmful in traffic if harmful and score is not None)

    def share(of: list[float], threshold: float | None) -> float:
        return 0 if threshold is None else (len(of) - bisect_left(of, threshold)) / len(traffic)

    draw = random.Random(options.seed)
    thresholds = [
        fit(draw.choices(traffic, k=options.labels), options.max_harm, options.confidence).threshold
        for _ in range(options.fits)
    ]
    best = next((score for score in scores if share(harms, score) <= options.max_harm), None)
    return (
        fmean(share(harms, threshold) > options.max_harm for threshold in thresholds),
        fmean(share(harms, threshold) for threshold in thresholds),
        fmean(share(scores, threshold) for threshold in thresholds),
        share(scores, best),
        share(harms, FIXED),
        share(scores, FIXED),
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("scores", type=Path)
    parser.add_argument("--labels", type=int, default=500)
    parser.add_argument("--fits", type=int, default=2000, help="for each pair")
    parser.add_argument("--max-harm", type=float, default=0.05)
    parser.add_argument("--confidence", type=float, default=0.9)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    pairs = read_groups(options.scores, "pair")
    table = {pair: measure(traffic, options) for pair, traffic in pairs.items()}
    table["Pooled"] = pooled = tuple(map(fmean, zip(*table.values(), strict=True)))
    print(f"| Pair | {' | '.join(HEADINGS)} |\n|{'---|' * (len(HEADINGS) + 1)}")
    for pair, figures in table.items():
        print(f"| {pair} | {' | '.join(f'{figure:.1%}' for figure in figures)} |")
    if pooled[3]:
        print(f"\nThe mean local share is {pooled[2] / pooled[3]:.1%} of the best in hindsight.")


if __name__ == "__main__":
    main()
