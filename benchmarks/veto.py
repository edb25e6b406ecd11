"""Count the recorded agent runs whose final answer `veto_failed_checks` would reject.

    python benchmarks/veto.py RUNS.jsonl.gz

The file is the SWE-bench one that benchmarks/compaction.py describes and credits. Each run also has
`success`. Exit codes are put back into the results, and the last reply is taken as the answer.
"""

import argparse
import math
from collections import Counter
from pathlib import Path

from compaction import read_runs, restore_envelopes

from vouchgate.conversation.calls import simple_commands
from vouchgate.conversation.messages import Json
from vouchgate.conversation.turns import Step, Turn, current_turn
from vouchgate.policy.branch import Branch
from vouchgate.policy.evidence import LastCheck
from vouchgate.policy.run import Run
from vouchgate.policy.table import Policy, rule_for
from vouchgate.policy.veto import last_check
from vouchgate.wire import CHAT
from vouchgate.wire.documents import dump, open_envelope

VETOED = (LastCheck.FAILED, LastCheck.OUTDATED)


def turn_before_answer(run: Json) -> Turn:
    restore_envelopes(run)
    messages = run["messages"]
    answer = max(index for index, message in enumerate(messages) if message["role"] == "assistant")
    body = dump({"model": "m", "messages": messages[:answer]})
    return current_turn(CHAT.decode_request(open_envelope(body).fields).messages)


def share(count: int, total: int) -> str:
    """With Wilson's 95% interval."""
    z = 1.96
    middle = (count + z**2 / 2) / (total + z**2)
    half = z * math.sqrt(count * (total - count) / total + z**2 / 4) / (total + z**2)
    return f"{count} of {total}, {count / total:.0%} ({middle - half:.0%} to {middle + half:.0%})"


def only_deletes(step: Step) -> bool:
    return all(
        command.startswith("rm ")
        for action in step.actions
        for command in simple_commands(action.call)
    )


def report(name: str, turns: list[Turn]) -> None:
    lasts = [last_check(turn.steps) or "none" for turn in turns]
    vetoed = [turn for turn, last in zip(turns, lasts, strict=True) if last in VETOED]
    anyway = sum(not rule_for(Branch.AGENTIC, Run.of(turn), Policy()).is_open for turn in vetoed)
    tidy = sum(
        last_check([s for s in t.steps if not only_deletes(s)]) not in VETOED for t in vetoed
    )
    print(f"{name} runs, by their last check: {dict(Counter(map(str, lasts)))}")
    print(
        f"  vetoed: {share(len(vetoed), len(turns))}; the table rules out {anyway} of them anyway"
    )
    print(f"  vetoed if a plain `rm` were no change: {share(len(vetoed) - tidy, len(turns))}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("runs", type=Path)
    turns = [
        (run["success"], turn_before_answer(run)) for run in read_runs(parser.parse_args().runs)
    ]
    report("successful", [turn for success, turn in turns if success])
    report("failed", [turn for success, turn in turns if not success])


if __name__ == "__main__":
    main()
