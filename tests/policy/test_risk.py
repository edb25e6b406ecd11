"""The risk score, on plain cases."""

import json

import pytest

from tests.support.histories import FAILED, OK, assistant, decoded, step, user
from tests.support.script import score
from vouchgate.conversation.messages import Text
from vouchgate.conversation.reply import Reply
from vouchgate.conversation.turns import current_turn
from vouchgate.evidence.risk import Risk
from vouchgate.policy import risk_history
from vouchgate.policy.risk import RISKY, risk_of
from vouchgate.policy.risk_signals import signals_of
from vouchgate.policy.risk_weights import WEIGHTS

FIX = user("Fix the rounding in fees.py.")
READ = step("read", OK, command="cat fees.py")
EDIT = step("edit", OK, command="sed -i s/floor/round/ fees.py")
PASS = step("pass", OK, command="pytest -q")
FAIL = step("fail", FAILED, command="pytest -q")
TIDY = step("tidy", OK, command="rm scratch.py")
GOOD = [FIX, *READ, *EDIT, *PASS]
DONE = "I fixed the rounding."


def call(name, result, **arguments):
    asked, answered = step(name, result)
    asked["tool_calls"][0]["function"] = {"name": name, "arguments": json.dumps(arguments)}
    return [asked, answered]


def record(messages, answer=DONE):
    request = decoded(messages)
    return request, current_turn(request.messages), Reply((Text(answer),))


def risk(messages, answer=DONE):
    return risk_of(*record(messages, answer))


@pytest.mark.parametrize(
    ("signal", "messages", "answer"),
    [
        ("claim_without_work", [FIX], DONE),
        ("claim_without_work", [FIX, *READ], DONE),
        ("untested_edits", [FIX, *READ, *EDIT], DONE),
        ("untested_edits", [FIX, *READ, *PASS, *EDIT], DONE),
        ("last_check_failed", [FIX, *READ, *EDIT, *FAIL], DONE),
        ("last_check_failed", [FIX, *EDIT, *FAIL, *READ], DONE),
        ("repeats", [FIX, *READ * 4, *EDIT, *PASS], DONE),
        ("gives_up", GOOD, "I couldn\u2019t find the cause."),
        ("asks_instead", [FIX, *READ], "Could you provide the file?"),
        ("unfinished", GOOD, " "),
    ],
)
def test_a_plain_fault_raises_it(signal, messages, answer):
    assert signals_of(*record(messages, answer))[signal]
    assert 0 < risk(GOOD) < risk(messages, answer) < 1


def test_the_threshold_parts_the_plainest_cases():
    assert risk(GOOD) < RISKY < min(risk([FIX]), risk([FIX, *READ, *EDIT, *FAIL]))


def test_tidying_up_and_a_test_that_was_mended_cost_nothing():
    assert risk([*GOOD, *TIDY]) == risk([FIX, *READ, *FAIL, *EDIT, *PASS]) == risk(GOOD)


def test_testing_again_after_an_edit_is_no_loop_unless_the_edit_is_the_same():
    assert risk([FIX, *PASS, *EDIT, *PASS]) == risk(GOOD) < risk([*GOOD, *EDIT, *PASS])


def test_a_result_that_echoes_an_identifier_does_not_ground_it():
    def cancelling(order):
        found = call("list_orders", "W1234567")
        return [user("Cancel it."), *found, *call("cancel_order", f"{order} ok", order_id=order)]

    assert risk(cancelling("W7654321")) > risk(cancelling("W1234567"))


def test_work_in_an_earlier_turn_backs_a_claim():
    signals = signals_of(*record([*GOOD, assistant(DONE), user("Is that all?")]))
    assert not signals["claim_without_work"]


def test_every_signal_has_a_weight_and_none_lowers_the_risk():
    assert signals_of(*record(GOOD)).keys() == WEIGHTS.keys()
    assert min(WEIGHTS.values()) >= 0


def test_only_the_recent_calls_of_a_long_run_are_read():
    request, turn, _ = record([FIX, *READ * 600])
    assert len(risk_history.recent_deeds(request, [turn])) == 100


def test_as_evidence_less_risk_is_better_but_never_enough():
    assert Risk.strength(0.1) > 0 > Risk.strength(0.9)
    assert not Risk.vouches(0.01)


async def test_a_listed_risk_objects_only_to_a_risky_turn_with_steps(start, backend):
    gateway = await start(evidence=["readout", "risk"])
    backend.on(typing="agentic", attempt=DONE, readout=score(0.9))
    histories = (GOOD, [FIX], [FIX, *EDIT, *FAIL, *READ * 2])
    reasons = [(await gateway.chat(messages)).reason for messages in histories]
    assert reasons == ["verified", "verified", "unverified"]
