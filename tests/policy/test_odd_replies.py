"""Mutate a verifier's reply in every field. No odd one approves, and no real one is lost."""

import json
import random
from math import log

import pytest

from tests.support.odd_replies import (
    JUNK,
    body_of,
    documents,
    events_in,
    fields,
    is_inert,
    odd_values,
    with_field,
)
from tests.support.recordings import FOLDER
from tests.support.samples import CHAT, MESSAGES, PATHS, RESPONSES
from tests.support.script import Say, score
from vouchgate import readout, wire
from vouchgate.conversation.reply import assemble
from vouchgate.conversation.request import Request
from vouchgate.conversation.thinking import with_thinking_apart
from vouchgate.errors import BackendError
from vouchgate.gate.audit import is_usable
from vouchgate.policy.attempts import is_unusable
from vouchgate.policy.branch import Branch
from vouchgate.policy.readings import label_of, score_of, verdict_of
from vouchgate.wire import sse

WIRES = {CHAT: wire.CHAT, MESSAGES: wire.MESSAGES, RESPONSES: wire.RESPONSES}
# For each kind of reading: a reply that approves, one that does not, and what approval is.
READINGS = {
    "verdict": (Say("yes"), Say("no"), lambda reply: verdict_of(reply) is True),
    "label": (Say("chat"), Say("coding"), lambda reply: label_of(reply) is Branch.CHAT),
    "reference": (Say("42"), Say("41"), lambda reply: is_usable(reply) and reply.text == "42"),
    "attempt": (
        Say("42"),
        Say(refusal="No."),
        lambda reply: not is_unusable(reply, Request(())) and reply.text == "42",
    ),
    "score": (
        score(0.9),
        Say("no", top={"no": 0.9, "yes": 0.1}, finish="length"),
        lambda reply: (score_of(reply, 0) or 0) >= 0.7,
    ),
}
CASES = [
    (kind, format) for kind in READINGS for format in PATHS if kind != "score" or format == CHAT
]


def read(format, events, stream):
    body, decoder = body_of(format, events, stream), WIRES[format].stream_decoder()
    try:
        if stream:
            said = [event for frame in sse.frames(body) for event in decoder.feed(frame)]
        else:
            said = WIRES[format].decode_reply(body)
    except BackendError:
        said = []
    return with_thinking_apart(assemble(said))


@pytest.mark.parametrize(("kind", "format"), CASES)
def test_no_odd_reply_approves(kind, format, stream):
    yes, _, approves = READINGS[kind]
    events, draw = documents(format, yes, stream), random.Random(0)
    assert approves(read(format, events, stream))
    inert = [path for path, _ in fields(events) if is_inert(path) and not is_inert(path[:-1])]
    odd = list(odd_values(events))
    assert len(odd) > 40
    for path, value in odd if kind in ("verdict", "score") else draw.sample(odd, 40):
        mutant = with_field(events, path, value)
        if draw.random() < 0.3:  # nor can a second fault make up for it
            mutant = with_field(mutant, draw.choice(inert), draw.choice(JUNK))
        assert not approves(read(format, mutant, stream)), (path, value)


@pytest.mark.parametrize(
    ("kind", "format"), [case for case in CASES if case[0] in ("verdict", "score")]
)
def test_junk_in_any_field_neither_raises_nor_turns_a_no_into_a_yes(kind, format, stream):
    _, no, approves = READINGS[kind]
    events, draw = documents(format, no, stream), random.Random(0)
    for path, _ in fields(events):
        for value in draw.sample(JUNK, 4):
            assert not approves(read(format, with_field(events, path, value), stream)), (
                path,
                value,
            )


@pytest.mark.parametrize(
    ("format", "name"), [(CHAT, "chat"), (MESSAGES, "messages"), (RESPONSES, "responses")]
)
def test_llama_cpps_streams_have_no_flaw(format, name):
    events = events_in((FOLDER / f"llama.cpp/{name}-stream.txt").read_bytes())
    assert is_usable(read(format, events, stream=True))


def test_a_stray_yes_is_no_score_where_the_chosen_word_is_not_listed():
    reply = json.loads((FOLDER / "llama.cpp/logprobs.json").read_bytes())
    first = {"token": "The", "logprob": -0.01, "top_logprobs": [{"token": "yes", "logprob": -9}]}
    reply["choices"][0] |= {"message": {"content": "The"}, "logprobs": {"content": [first]}}
    assert score_of(read(CHAT, [reply], stream=False), 0) is None


def test_llama_cpps_readout_has_its_score():
    reply = json.loads((FOLDER / "llama.cpp/logprobs.json").read_bytes())
    assert score_of(read(CHAT, [reply], stream=False), 0.5) == pytest.approx(0.924, abs=0.001)


@pytest.mark.parametrize("format", PATHS)
def test_a_verdict_after_reasoning_counts(format, stream):
    events = documents(format, Say("yes", reasoning="Let me see.", signed=True), stream)
    assert verdict_of(read(format, events, stream)) is True


def test_so_does_one_in_mistrals_pieces():
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    events = documents(CHAT, Say([thought, {"type": "text", "text": "yes"}]), stream=False)
    assert verdict_of(read(CHAT, events, stream=False)) is True


@pytest.mark.parametrize("format", [CHAT, MESSAGES])
@pytest.mark.parametrize("first", ["abort", "length", "content_filter"])
def test_a_second_stop_reason_does_not_mend_the_first(format, first):
    bad, good = (documents(format, Say("yes", finish=why), stream=True) for why in (first, "stop"))
    last = -1 if format == CHAT else -2
    assert verdict_of(read(format, [*good[:last], bad[last], *good[last:]], stream=True)) is None


@pytest.mark.parametrize(
    ("chances", "expected"),
    [
        ({"yes": 1, "Yes": 1}, None),
        ({"yes": 0.9, "no": 0.3}, None),
        ({"yes": 0.9, "The": 0.8}, None),
        ({"yes": 1, "no": 0.004}, 0.996),
    ],
)
def test_chances_may_pass_one_only_by_rounding(chances, expected):
    found = readout({token: log(chance) for token, chance in chances.items()})
    assert found == pytest.approx(expected, abs=0.001)


@pytest.mark.parametrize("more", [{"reasoning": "Yes, well."}, {"calls": [("bash", {})]}])
def test_a_thought_or_a_call_beside_the_token_voids_the_score(more):
    events = documents(CHAT, Say("yes", top={"yes": 0.9}, **more), stream=False)
    assert score_of(read(CHAT, events, stream=False), 0) is None
