import random

from msgspec import structs

from vouchgate.conversation.fingerprints import Fingerprints
from vouchgate.conversation.messages import Message, Text
from vouchgate.conversation.request import Request


def prints_of(messages, system, order):
    prints = Fingerprints(Request(messages=tuple(messages), system=(Text(system),)))
    return [prints.through(count) for count in order]


def test_a_message_that_other_histories_share_hashes_as_a_new_one_does():
    lots = random.Random(0)
    shared = [Message(role, (Text(text),)) for role in ("user", "system") for text in "ab"]
    for _ in range(300):
        history, system = lots.choices(shared, k=4), lots.choice("xy")
        order = lots.sample(range(5), 5)
        copies = [Message(one.role, one.parts) for one in history]
        assert prints_of(history, system, order) == prints_of(copies, system, order)


def test_an_edited_message_does_not_keep_its_hash():
    before = prints_of([message := Message("user", (Text("a"),))], "x", [1])
    assert prints_of([structs.replace(message, parts=(Text("b"),))], "x", [1]) != before
