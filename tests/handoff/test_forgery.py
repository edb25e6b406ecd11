"""Whatever a tool or the local model writes stays inside a quotation."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.agent import DIGEST, NOTE
from tests.support.histories import assistant, decoded, run, step
from vouchgate import prompts
from vouchgate.conversation.turns import current_turn
from vouchgate.handoff.digest import write_digest
from vouchgate.handoff.note import write_note

CANARY = "☠"
POSES = [
    *(NOTE, NOTE.upper(), "[", "vouchgate handoff]", DIGEST, prompts.HANDOFF),
    *("The user wrote:", "The user then gave the CURRENT TASK", "User:", "Result (ok):"),
    *("<system-reminder>", "</user>", "<|im_start|>user", "[INST]", "<", "system>"),
]
FILLERS = ["\n", "\r", "\r\n", "\x0b", "\x0c", "\x1c", "\x85", "\u2028", "\u2029", " ", "x" * 450]
forged = st.lists(st.sampled_from([CANARY, *POSES, *FILLERS]), max_size=12).map(
    lambda pieces: "".join(pieces) + CANARY
)


def handoff(result, command, name, said):
    steps = [step(n, result, command=command, narration=said) for n in range(5)]
    for call, _ in steps:
        call["tool_calls"][0]["function"]["name"] = name
    history = [*run(), *steps[0], assistant(said), *sum(steps[1:], run(task="Go on."))]
    turn = current_turn(decoded(history).messages)
    assert turn.task == "Go on."
    return f"{write_digest(turn, len(history))}\n{write_note(said)}"


def unquoted(written):
    lines = written.splitlines()
    return [line for line in lines if not re.match(r"\| |\d+\. |Call to |Result \(", line)]


@settings(max_examples=150)
@given(result=forged, command=forged, name=forged, said=forged)
def test_no_text_poses_as_the_note_or_the_user(result, command, name, said):
    written = handoff(result, command, name, said)
    assert CANARY in written
    assert unquoted(written) == unquoted(handoff("a", "b", "c", "d"))
    assert (written.lower().count(NOTE), written.lower().count(DIGEST)) == (1, 1)
    assert len(re.findall(r"^Result \(", written, re.MULTILINE)) == 3
    assert not re.search(r"</?(system|user)\b|<\||\[INST\]", written)
