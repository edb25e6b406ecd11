"""Price the record that `review_final` sends, against what each recorded run cost.

    python benchmarks/review.py RUNS.jsonl.gz

The file is the SWE-bench one that benchmarks/compaction.py describes and credits, with each run's
`cost` in dollars. The prices are those of its model, Gemini 3 Pro. No model is called.
"""

import argparse
from pathlib import Path
from statistics import median, quantiles

from compaction import read_runs
from veto import turn_before_answer

from vouchgate import prompts
from vouchgate.conversation.messages import Text
from vouchgate.conversation.reply import Reply
from vouchgate.conversation.request import Request
from vouchgate.policy.record import LONGEST_RECORD
from vouchgate.policy.work import work_record

INPUT_USD, OUTPUT_USD = 2e-6, 12e-6
CHARACTERS_PER_TOKEN = 3  # few, so as not to flatter
REPLY_TOKENS = 1000  # a guess, with its reasoning


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path)
    sizes, costs = [], []
    for run in read_runs(parser.parse_args().runs):
        turn = turn_before_answer(run)
        claim = [m["content"] or "" for m in run["messages"] if m["role"] == "assistant"][-1]
        facts = Request(tuple(turn.messages)), turn, Reply((Text(claim),))
        sizes.append(len(work_record(*facts, LONGEST_RECORD) + prompts.REVIEWER + prompts.REVIEW))
        costs.append(run["cost"])
    print(f"{len(sizes)} runs. The median record has {median(sizes):,.0f} characters.")
    for name, reply in (("The record", 0), ("With the reply", REPLY_TOKENS * OUTPUT_USD)):
        prices = [size / CHARACTERS_PER_TOKEN * INPUT_USD + reply for size in sizes]
        shares = [price / cost for price, cost in zip(prices, costs, strict=True)]
        print(
            f"{name}: {sum(prices) / sum(costs):.1%} of all the runs' cost, {median(shares):.1%} of"
            f" the median run's, {quantiles(shares, n=20)[-1]:.1%} at the 95th percentile"
        )


if __name__ == "__main__":
    main()
