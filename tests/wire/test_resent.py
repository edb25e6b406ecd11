"""What is remembered of a history may change what a request costs, and nothing else."""

import json
import random
import re
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fuzz.histories import outcome, resent_requests
from fuzz.mutation import mutated
from fuzz.seeds import seeds
from fuzz.targets import WIRES
from tests.support import recordings, strategies
from vouchgate.wire import CHAT, FORMATS, resent
from vouchgate.wire.documents import dump, read_object, required
from vouchgate.wire.resent import Histories, Recall

SPACINGS = [{}, {"separators": (",", ":")}, {"indent": 2}, {"separators": (" ,\r\n\t", " : ")}]


def steps(count, mark=""):
    return [{"role": "user", "content": f'{mark}{n} }}],{{"é\\' * 200} for n in range(count)]


class Reader:
    def __init__(self, most_bytes=resent.MOST_BYTES):
        self.histories = Histories(most_bytes)

    def _read(self, fields):
        items = required(fields, "messages", list)
        self.decoded += len(items)
        return items

    def __call__(self, messages, caller="a", **spacing):
        """How many messages had to be decoded."""
        self.decoded = 0
        fields = read_object(json.dumps({"messages": messages}, **spacing).encode())
        items = Recall(self.histories, caller).items(fields, "messages", self._read)
        assert items == messages
        items.clear()  # the list is the caller's own
        return self.decoded


@pytest.mark.parametrize("spacing", SPACINGS)
def test_only_what_follows_the_first_change_is_decoded(spacing):
    read, other = Reader(), steps(3, "other")
    histories = [steps(30), steps(32), steps(32), steps(29), steps(27) + other, other + steps(27)]
    assert [read(history, **spacing) for history in histories] == [30, 2, 0, 0, 3, 30]


def test_a_message_that_only_begins_the_same_is_decoded():
    read, history = Reader(), steps(30)
    read(history)
    assert read([*history[:-1], history[-1] | {"name": "x"}]) == 1


def test_conversations_with_one_opening_do_not_push_each_other_out():
    read = Reader()
    histories = [steps(5) + steps(25, mark) for mark in "abc"]
    assert [read(history) for history in histories * 2] == [30, 30, 30, 0, 0, 0]


def test_callers_share_nothing():
    read = Reader()
    assert [read(steps(30), caller) for caller in "aba"] == [30, 30, 0]


def test_a_history_is_forgotten_after_two_generations_without_use():
    read = Reader()
    read(steps(30))
    for _ in range(3):
        read.histories.age()
        assert read(steps(30)) == 0
    read.histories.age()
    read.histories.age()
    assert (len(read.histories), read(steps(30))) == (0, 30)


def test_memory_is_bounded_and_the_newest_stay():
    read = Reader(most_bytes=24 * len(json.dumps(steps(30, "00"))))
    for n in range(40):
        read(steps(30, f"{n:02}"))
        assert len(read.histories) <= 9
    assert [read(steps(30, mark)) for mark in ("39", "37", "00")] == [0, 0, 30]
    for too_long in (steps(200), [{"a": 1}] * 5000):
        assert [read(too_long), read(too_long)] == [len(too_long)] * 2


MANY = range(300)
HEAVY = {
    "empty objects": lambda n: {"role": "user", "content": "a", "x": [{}] * 50},
    "nested objects": lambda n: {"role": "user", "content": "a", "x": {"a": {"b": {"c": {}}}}},
    "short messages": lambda n: {"role": "user", "content": f"{n:30}"},
    "wide text": lambda n: {"role": "user", "content": "a" * 500 + "😀"},
    "wide keys": lambda n: {"role": "user", "content": "a", "a" * 500 + "😀": 0},
}


@pytest.mark.parametrize("wire", FORMATS.values())
@pytest.mark.parametrize("item", HEAVY.values(), ids=HEAVY)
def test_a_history_holds_no_more_memory_than_it_is_charged(wire, item):
    recall = Recall(Histories())
    fields = read_object(dump({"max_tokens": 1, wire.HISTORY: list(map(item, MANY))}))
    tracemalloc.start()
    wire.decode_request(fields, recall)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert recall.histories._young_bytes / 10 < held < recall.histories._young_bytes


def test_a_resent_history_is_charged_once():
    read = Reader()
    read(steps(30))
    charged = []
    for mark in "abc":
        read(steps(30) + steps(1, mark))
        charged.append(read.histories._young_bytes)
    assert len(set(charged)) == 1


@pytest.mark.parametrize("name", WIRES)
def test_mutated_sessions_mean_the_same(name):
    chance, sessions = random.Random(1), seeds(f"{name}-resent")
    words = sorted(set(re.findall(r'"(\w+)"', b"".join(sessions).decode())))
    for session in sessions * 4:
        resent_requests(WIRES[name], mutated(session, words, chance))


@pytest.mark.parametrize(
    "bad", [{"role": "wizard"}, {"role": "tool"}, 7, json.loads('{"a":' * 200 + "1" + "}" * 200)]
)
def test_an_error_names_the_same_place(bad):
    recall = Recall(Histories())
    good, broken = (dump({"messages": each}) for each in (steps(30), [*steps(30), bad]))
    CHAT.decode_request(read_object(good), recall)
    assert outcome(CHAT, broken, recall) == outcome(CHAT, broken)
    assert "messages" in outcome(CHAT, broken)


def test_real_clients_requests_mean_the_same_in_any_order(monkeypatch):
    monkeypatch.setattr(resent, "SMALLEST_BYTES", 2)
    monkeypatch.setattr(resent, "_sample", lambda array: b"")  # every history meets every other
    recall, wires = Recall(Histories()), {f"/v1{wire.PATH}": wire for wire in FORMATS.values()}
    calls = [call for calls in recordings.conversations().values() for call in calls]
    for call in calls + random.Random(1).sample(calls, 30):
        if wire := wires.get(call.path.partition("?")[0]):
            assert outcome(wire, call.raw, recall) == outcome(wire, call.raw)
    assert len(recall.histories) == 6  # the tools and the history of each format


@pytest.mark.parametrize("name", FORMATS)
@settings(max_examples=25)
@given(data=st.data())
@pytest.mark.slow
def test_any_prefix_of_any_conversation_means_the_same(name, data):
    wire, body = FORMATS[name], data.draw(strategies.conversations(name))
    history, recall = body[wire.HISTORY], Recall(Histories())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(resent, "SMALLEST_BYTES", 2)
        patch.setattr(resent, "_sample", lambda array: b"")
        for count in data.draw(st.lists(st.integers(0, len(history)), min_size=3, max_size=3)):
            spacing = data.draw(st.sampled_from(SPACINGS[:2]))
            sent = json.dumps(body | {wire.HISTORY: history[:count]}, **spacing).encode()
            assert outcome(wire, sent, recall) == outcome(wire, sent)
