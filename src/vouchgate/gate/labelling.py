"""The judge's label for the task, asked once for each turn."""

from vouchgate.backends.http import Purpose
from vouchgate.conversation.request import Request
from vouchgate.evidence.judges import ask
from vouchgate.gate.journey import Journey
from vouchgate.offload import offload
from vouchgate.policy.branch import Branch, parse_label
from vouchgate.policy.questions import label_request
from vouchgate.policy.readings import label_of
from vouchgate.policy.record import label_record, record_budget


async def label_task(journey: Journey) -> Branch | None:
    """`UNKNOWN` if the call failed, and None if it gave no label."""
    memory, route, started = journey.memory, journey.route, journey.trace.now()
    assert memory
    if not route.task_typing or not memory.turn.task:
        return None
    if (known := memory.state.label) is not None:
        return parse_label(known)

    async def question(window: int | None) -> Request:
        return label_request(await offload(label_record, memory.turn, record_budget(window)))

    reply = await ask(journey.plan, route.judge, Purpose.TYPING, question)
    if (label := label_of(reply) if reply else Branch.UNKNOWN) is Branch.UNKNOWN:
        return label
    journey.trace.add(Purpose.TYPING, label or "no label", started)
    await memory.keep_label(label or "")
    return label


async def is_foregone(journey: Journey, label: Branch | None) -> bool:
    """Code that nothing could check escalates, whatever the attempt says."""
    if label is not Branch.CODING or journey.corner:
        return False
    assert journey.memory
    task = journey.memory.turn.task
    return not any([await each.could_approve_code(task) for each in journey.sources.values()])
