"""In a record, equal secrets have one alias and different ones have two."""

import re

import pytest

from tests.support.histories import assistant, decoded, step, system, user
from vouchgate.conversation.messages import Text
from vouchgate.conversation.reply import Reply
from vouchgate.conversation.turns import current_turn
from vouchgate.policy.branch import Branch
from vouchgate.policy.record import grade_record, verifier_record
from vouchgate.policy.work import work_record

FILL = "a1B2c3D4e5" * 3
PEM = f"-----BEGIN PRIVATE KEY-----\n{FILL}{{}}\n-----END PRIVATE KEY-----"


def facts(history, attempt):
    request = decoded(history)
    return request, current_turn(request.messages), Reply((Text(attempt),))


def record(history, attempt, budget=16_000):
    return verifier_record(*facts(history, attempt), budget, Branch.ANSWER)


def aliases(text):
    return [int(number) for number in re.findall(r"\[redacted-(\d+)\]", text)]


@pytest.mark.parametrize(
    "form",
    [
        *("{}@example.com", f"sk-{FILL}{{}}", f"eyJ{FILL}.{FILL}.{{}}", PEM, "password={}"),
        *("Authorization: Bearer {}", "postgres://app:{}@db/x", f'api_key = "sk-{FILL}{{}}"'),
    ],
)
def test_every_kind_of_secret_keeps_its_identity_in_every_record(form):
    one, two, three = (form.format(f"hidden{number}") for number in range(3))
    history = [user(f"{one} or {two}"), *step("1", two)]
    for answer, alias in ((one, 1), (two, 2), (three, 3)):
        texts = (
            record(history, answer).text,
            work_record(*facts(history, answer), 16_000),
            grade_record(f"{one} or {two}", answer, two, 16_000),
        )
        for text in texts:
            assert (aliases(text), "hidden" in text) == ([1, 2, 2, alias], False)


@pytest.mark.parametrize(
    ("source", "answer"),
    [
        (f'api_key="sk-{FILL}"', f"It is sk-{FILL}."),
        ("DB_PASSWORD=hunter22", "It is hunter22."),
        ("redis://:hunter22@db", "password: `hunter22`."),
        ("It is hunter22", "token=hunter22"),
        (PEM.format("").replace("\n", "\\n"), PEM.format("")),
    ],
)
def test_a_secret_is_the_same_however_it_is_set(source, answer):
    text, missing = record([user(source)], answer)
    assert (aliases(text), "hunter" in text, missing) == ([1, 1], False, None)


def test_a_word_that_only_stood_where_a_secret_could_stays_elsewhere():
    assert "a string</" in record([user("token: string")], "a string").text.replace("\n", "")


def test_a_password_cannot_blot_out_a_tag():
    assert "<attempt>\nNo.\n</attempt>" in record([user("PASSWORD=attempt")], "No.").text


def test_an_attempt_cannot_forge_an_alias():
    assert aliases(record([user("ann@example.com")], "[redacted-1] [redacted-0000]").text) == [1]


def test_the_record_is_the_same_whatever_the_secrets_are():
    first, second = (record([user(f"{n}@a.org b{n}@a.org")], f"{n}@a.org") for n in ("x", "yyy"))
    assert first == second


def test_a_records_start_does_not_depend_on_what_follows():
    history = [system("Write to ann@example.com"), user("And bob@example.com?"), assistant("Yes")]
    starts = {
        record([*history, user(task)], task).text.partition("<task>")[0]
        for task in ("Hi", "cy@example.com", "bob@example.com di@example.com")
    }
    assert [aliases(start) for start in starts] == [[1, 2]]


def test_a_clipped_record_of_many_addresses_keeps_its_bound_and_its_aliases():
    book = "".join(f"Member {number} is m{number}@example.com.\n" for number in range(1200))
    text = record([system(book), user("Who is member 700?")], "m700@example.com", 4000).text
    assert len(text) <= 4000
    assert f"Member 700 is [redacted-{aliases(text)[-1]}]." in text
