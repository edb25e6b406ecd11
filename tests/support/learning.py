"""Scripted traffic for a route that learns: sums, of which the local model gets some wrong."""

import random
import re
from collections import Counter

from tests.support.loss import idle
from tests.support.script import Say, score

SOURCES = ("readout", "confidence", "grounding", "signs", "agreement")


class Traffic:
    """Only the source named `telling` differs between a good answer and a bad one.

    With `is_comparable` the answers are bare numbers, and otherwise only a grade can tell.
    """

    def __init__(self, backend, telling=None, *, is_comparable=True):
        self._random = random.Random(0)
        self._telling, self._is_comparable = telling, is_comparable
        self._number, self._is_good = 1000, True
        backend.on(typing="answer", attempt=self._attempt, sample=self._sample)
        backend.on(serve=self._right, audit=self._right, grade=self._grade)
        backend.on(readout=lambda call: score(self._chance("readout")))

    async def ask(self, gateway, *, is_good, kind="What does the ledger say", **fields):
        self._number, self._is_good = self._number + 10, is_good
        listed = self._said if self._looks_good("grounding") else 7
        result = await gateway.chat(f"Context: {listed} or so.\n{kind}?", **fields)
        await idle(gateway)
        return result.reason

    async def run(self, gateway, count, bad_share):
        """How many good and bad answers had each reason."""
        seen = Counter()
        for _ in range(count):
            is_good = self._random.random() >= bad_share
            seen[is_good, await self.ask(gateway, is_good=is_good)] += 1
        return seen

    @property
    def _said(self):
        return self._number + (not self._is_good)

    def _looks_good(self, source):
        return self._is_good if source == self._telling else self._random.random() < 0.7

    def _chance(self, source):
        return self._random.uniform(*((0.7, 0.95) if self._looks_good(source) else (0.1, 0.5)))

    def _worded(self, number):
        return str(number) if self._is_comparable else f"It stands at {number} today."

    def _attempt(self, call):
        text = self._worded(self._said)
        if not self._is_comparable and not self._looks_good("signs"):
            text = f"I am not sure. {text}"
        return Say(text, top={text: self._chance("confidence")})

    def _sample(self, call):
        return self._worded(self._said + 2 * (not self._looks_good("agreement")))

    def _right(self, call):
        return self._worded(self._number)

    def _grade(self, call):
        return "yes" if len({*re.findall(r"stands at (\d+)", call.text)}) == 1 else "no"
