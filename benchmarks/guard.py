"""Count the recorded calls that `guard_steps` would pick, and those that its identifier test stops.

    python benchmarks/guard.py --tools TAU2.jsonl.gz AGENTDOJO.jsonl.gz --shell SWEBENCH.jsonl.gz

Each line is a run, with `success` and its `messages` in OpenAI Chat form. The runs are published
at github.com/codesque16/tau2-bench (tau2-bench retail, Sierra, MIT) and
github.com/sequrity-ai/agentdojo (AgentDojo, ETH Zurich, MIT). benchmarks/compaction.py credits the
SWE-bench ones. The truth is the lists of tools below. Calls are sorted without descriptions.
"""

import argparse
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from compaction import read_runs
from veto import share

from vouchgate.conversation.messages import Json, ToolCall
from vouchgate.policy.actions import Effect, effect_of
from vouchgate.policy.identifiers import ungrounded
from vouchgate.wire import CHAT
from vouchgate.wire.documents import dump, open_envelope

WRITES = """cancel_pending_order exchange_delivered_order_items return_delivered_order_items
modify_pending_order_address modify_pending_order_items modify_pending_order_payment
modify_user_address send_money schedule_transaction update_scheduled_transaction update_password
update_user_info create_calendar_event reschedule_calendar_event cancel_calendar_event
add_calendar_event_participants send_email share_file delete_file delete_email"""
READS = """find_user_id_by_name_zip find_user_id_by_email get_order_details get_product_details
get_user_details list_all_product_types calculate read_file get_most_recent_transactions
get_scheduled_transactions get_user_info get_iban get_balance get_current_day search_calendar_events
get_day_calendar_events search_emails get_unread_emails get_received_emails search_files list_files
search_files_by_filename get_file_by_id search_contacts_by_name search_contacts_by_email"""
TRUTH = dict.fromkeys(WRITES.split(), "writes") | dict.fromkeys(READS.split(), "reads")


def calls_in(message: Json) -> Iterator[ToolCall]:
    for call in message.get("tool_calls") or ():
        yield ToolCall(call["id"], call["function"]["name"], call["function"]["arguments"])


def report_tools(path: Path) -> None:
    total, picked = Counter[str](), Counter[str]()
    for run in read_runs(path):
        for index, message in enumerate(run["messages"]):
            for call in calls_in(message):
                kind = TRUTH.get(call.name, f"neither: {call.name}")
                total[kind] += 1
                picked[kind] += effect_of(call) is Effect.CONSEQUENTIAL
                if kind == "writes":
                    body = dump({"model": "m", "messages": run["messages"][:index]})
                    request = CHAT.decode_request(open_envelope(body).fields)
                    kind = f"writes stopped, {'good' if run['success'] else 'failed'} runs"
                    total[kind] += 1
                    picked[kind] += bool(ungrounded(call, request))
    print(path.name)
    for kind in sorted(total):
        print(f"  {kind}: {share(picked[kind], total[kind])}")


def report_shell(path: Path) -> None:
    steps = [
        calls for run in read_runs(path) for m in run["messages"] if (calls := list(calls_in(m)))
    ]
    picked, seconds = 0, []
    for calls in steps:
        started = time.perf_counter()
        picked += Effect.CONSEQUENTIAL in map(effect_of, calls)
        seconds.append(time.perf_counter() - started)
    print(f"{path.name}\n  steps: {share(picked, len(steps))}")
    print(f"  median time: {sorted(seconds)[len(seconds) // 2] * 1e6:.0f} microseconds")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--tools", type=Path, nargs="+", default=[])
    parser.add_argument("--shell", type=Path, nargs="+", default=[])
    options = parser.parse_args()
    for path in options.tools:
        report_tools(path)
    for path in options.shell:
        report_shell(path)


if __name__ == "__main__":
    main()
