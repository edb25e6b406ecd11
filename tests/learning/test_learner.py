from collections import Counter

import msgspec
import pytest

from tests.learning.learning_streams import Stream
from tests.support.histories import decoded, system, user
from vouchgate.conversation.turns import current_turn
from vouchgate.gate.weighing import STARTING_WEIGHTS
from vouchgate.learning.account import Account
from vouchgate.learning.learner import Learner
from vouchgate.learning.requests import marks_of

SOURCES = ("readout", "confidence", "agreement")


def noisy(stream, telling=None, is_good=True):
    features = {name: stream.random.choice([-1, 1]) for name in SOURCES}
    return features | ({telling: 1 if is_good else -1} if telling else {})


def test_the_one_telling_source_is_found_from_audits_alone():
    stream, served = Stream(comparable=0), Counter()
    for number in range(1500):
        is_good = stream.random.random() < 0.6
        fate = stream.answer(is_good, noisy(stream, "confidence", is_good))
        served[is_good, fate] += number >= 1200
    assert served[True, "served"] > 5 * served[True, "escalated"]
    assert served[False, "served"] < 0.2 * served[False, "escalated"]
    learner = stream.account.learner
    assert [learner.adds_nothing(name) for name in SOURCES] == [True, False, True]
    assert learner.tallies["confidence"].signal().auroc == 1


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.slow
def test_the_bound_holds_with_a_learner_that_is_taught_the_opposite(seed):
    stream, lost = Stream(seed, is_misled=True), 0
    for _ in range(800):
        is_good = stream.random.random() < 0.6
        lost += (
            stream.answer(is_good, noisy(stream, "readout", is_good)) == "served" and not is_good
        )
    assert stream.account.learner.regression.terms["readout"].weight < 0
    assert 0 < lost <= 0.05 * 800


def test_a_kind_that_always_fails_is_skipped_until_it_stops_failing():
    stream = Stream()

    def skipped(count, *, fails):
        fates = {0: Counter(), 1: Counter()}
        for number in range(count):
            kind = number % 2
            fates[kind][stream.answer(not (kind and fails), noisy(stream), kind)] += 1
        return [fates[kind]["skipped"] / (count / 2) for kind in fates]

    skipped(500, fails=True)
    easy, hard = skipped(200, fails=True)
    assert (easy, hard > 0.7) == (0, True)
    skipped(300, fails=False)
    assert skipped(100, fails=False) == [0, 0]


def test_labels_do_not_move_an_answer_like_all_the_others_in_the_ranking():
    learner, marks, standings = Learner(), (1, 2, 3), set()
    for good in (True, False, False, False, True):
        score = learner.score({"readout": 1.5}, marks, STARTING_WEIGHTS)
        standings.add(score.standing)
        learner = learner.after_attempt(marks, score.features, STARTING_WEIGHTS, in_vain=None)
        learner = learner.after_label(marks, score.features, good=good)
    assert len(standings) == 1
    assert learner.score({"readout": 1.5}, marks, STARTING_WEIGHTS).chance < 0.7


def test_an_account_stored_without_a_learner_opens_and_a_damaged_one_does_not():
    assert msgspec.json.decode(b'{"answers": 9}', type=Account).learner == Learner()
    with pytest.raises(msgspec.ValidationError):
        msgspec.json.decode(b'{"learner": {"waste": [3, "AAAA"]}}', type=Account)


def test_requests_that_differ_only_in_their_digits_have_the_same_marks():
    def marks(task, instructions="Be brief."):
        request = decoded([system(instructions), user(task)])
        return marks_of(request, current_turn(request.messages))

    assert marks("Add 12 and 34.") == marks("add 56 and 78.")
    assert len({marks("Add 12."), marks("Halve 12."), marks("Add 12.", "Rhyme.")}) == 3
