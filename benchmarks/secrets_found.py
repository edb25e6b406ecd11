"""Count the recorded agent runs that `keep_secrets_local` would keep local, and time its scan.

    python benchmarks/secrets_found.py RUNS.jsonl.gz... [--show]

benchmarks/compaction.py and benchmarks/risk.py say where the runs are published.
"""

import argparse
import time
from pathlib import Path
from statistics import median

from compaction import read_runs

from vouchgate.conversation.redaction import holds_secret
from vouchgate.policy.privacy import Scanner
from vouchgate.wire.documents import dump, open_envelope


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument("--show", action="store_true", help="print a line that each alarm is for")
    options = parser.parse_args()
    for path in options.runs:
        runs, alarms, sizes, seconds = [*read_runs(path)], 0, [], ([], [])
        for run in runs:
            scanner = Scanner((), finds_secrets=True)
            fields = open_envelope(body := dump({"model": "m", "messages": run["messages"]})).fields
            for times in seconds:
                started = time.process_time()
                cause = scanner.cause(fields, "")
                times.append(time.process_time() - started)
            alarms += bool(cause)
            sizes.append(len(body))
            if cause and options.show:
                lines = body.decode().split("\\n")
                print("   ", next(filter(holds_secret, lines), "")[:200])
        first, again = (median(times) * 1000 for times in seconds)
        print(f"{path.name}: {alarms} of {len(runs)} runs.", end=" ")
        print(
            f"A median {median(sizes) / 1000:.0f} KB takes {first:.2f} ms, and {again:.2f} resent"
        )


if __name__ == "__main__":
    main()
