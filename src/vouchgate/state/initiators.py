"""Find the current turn, heeding what `x-initiator` has said of each message."""

from vouchgate.conversation.fingerprints import Fingerprints
from vouchgate.conversation.request import Request
from vouchgate.conversation.text_steps import with_text_steps
from vouchgate.conversation.turns import Turn, current_turn, newest_user_message, task_in
from vouchgate.offload import offload
from vouchgate.state.scope import Scope

_MOST_REMEMBERED = 500


async def find_turn(
    scope: Scope,
    request: Request,
    prints: Fingerprints,
    prefixes: tuple[str, ...],
    *,
    remember: bool,
) -> Turn:
    messages = request.messages
    users = [index for index, message in enumerate(messages) if message.role == "user"]
    if not users:
        return current_turn(messages)
    read = messages if request.tools else await offload(with_text_steps, request)
    # Only where the header and the text disagree is there anything to remember.
    record = scope.record(dict[str, bool], "initiators", prints.through(users[0] + 1))
    await scope.load(record)
    known = record.value or {}
    newest = newest_user_message(messages)
    if newest is not None and (initiator := scope.identity.initiator):
        name, by_person = prints.through(newest + 1), initiator == "user"
        if known.get(name, task_in(read, newest, prefixes) is not None) != by_person:
            known = known | {name: by_person}
            if remember:
                await record.change(lambda stored: _newest((stored or {}) | {name: by_person}))
    settled = {i: known[name] for i in users if known and (name := prints.through(i + 1)) in known}
    if newest is not None and scope.identity.asks_for_summary:
        settled[newest] = False  # users can change the words in which their client asks
    return await offload(current_turn, messages, prefixes, settled, read)


def _newest(known: dict[str, bool]) -> dict[str, bool]:
    return dict(list(known.items())[-_MOST_REMEMBERED:])
