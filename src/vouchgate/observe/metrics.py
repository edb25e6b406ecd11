"""Prometheus metrics. Every label's values come from the config or from a fixed list."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from tempfile import TemporaryDirectory

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    disable_created_metrics,
    generate_latest,
    values,
)
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from vouchgate.evidence import SOURCES
from vouchgate.learning.standing import State
from vouchgate.observe.ledger.writer import Ledger
from vouchgate.observe.loss import WHAT_A_LOSS_IS, LossFigures
from vouchgate.policy.reasons import Reason
from vouchgate.trace.trace import Trace

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
_SECONDS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)
_NONE = "none"
_COUNTS = ("answers", "answers_to_start", "served", "audited", "bad", "lost", "open")
_FINDINGS = {True: "supports", False: "opposes", None: _NONE}


@contextmanager
def shared_with_workers() -> Iterator[None]:
    """Processes that are forked in this block count in files, which each of them adds up."""
    with TemporaryDirectory(prefix="vouchgate-metrics-") as folder:
        os.environ[_FOLDER] = folder
        values.ValueClass = values.get_value_class()  # type: ignore[no-untyped-call]
        yield


class Metrics:
    def __init__(self, ledger: Ledger | None) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._registry = registry = CollectorRegistry()
        self._ledger, self._drops_counted = ledger, 0

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"vouchgate_{name}", meaning, labels, registry=registry)

        def histogram(name: str, meaning: str, *labels: str) -> Histogram:
            name = f"vouchgate_{name}"
            return Histogram(name, meaning, labels, registry=registry, buckets=_SECONDS)

        routing = ("route", "tier", "reason")
        requests = counter("requests", "Requests that have ended.", *routing, "outcome")
        shadow = counter("shadow_decisions", "What active mode would have done.", *routing)
        seconds = histogram("request_seconds", "From arrival to the reply's end.", "route", "tier")
        calls = counter("calls", "Upstream calls.", "target", "purpose", "outcome")
        tokens = counter("tokens", "Tokens, some estimated.", "target", "purpose", "kind")
        cost = counter("cost_usd", "Spend on targets that have a price.", "target", "purpose")
        evidence = counter("evidence", "What each source found.", "route", "source", "result")
        self._dropped = counter("ledger_dropped_rows", "Rows that never reached the ledger.")
        # Looking a series up costs several times as much as counting in it.
        self._requests, self._shadow = cache(requests.labels), cache(shadow.labels)
        self._seconds, self._calls = cache(seconds.labels), cache(calls.labels)
        self._tokens, self._cost = cache(tokens.labels), cache(cost.labels)
        self._evidence = cache(evidence.labels)

    def count_reply(self, trace: Trace) -> None:
        route = trace.route.id
        tier, reason = trace.tier or _NONE, trace.reason or _NONE
        self._requests(route, tier, reason, trace.outcome).inc()
        self._seconds(route, tier).observe(trace.seconds)

    def count_work(self, trace: Trace) -> None:
        """The evidence and the calls, some of which end after the reply."""
        route, gated = trace.route.id, trace.shadow or trace
        if trace.reason is Reason.SHADOW and gated.is_shadow and gated.reason:
            self._shadow(route, gated.reason.tier, gated.reason).inc()
        for name, value in gated.evidence.items():
            self._evidence(route, name, _FINDINGS[SOURCES[name].supports(value, gated.rule)]).inc()
        for call in trace.calls:
            self._calls(call.target, call.purpose, call.outcome).inc()
            self._tokens(call.target, call.purpose, "input").inc(call.input_tokens)
            self._tokens(call.target, call.purpose, "output").inc(call.output_tokens)
            if call.cost_usd:
                self._cost(call.target, call.purpose).inc(call.cost_usd)
        self._count_drops()

    def page(self, losses: Mapping[str, LossFigures]) -> bytes:
        self._count_drops()
        is_shared = _FOLDER in os.environ
        counted = MultiProcessCollector(None) if is_shared else self._registry  # type: ignore[no-untyped-call]
        return generate_latest(counted) + generate_latest(_Accounts(losses))

    def _count_drops(self) -> None:
        if self._ledger and (new := self._ledger.dropped - self._drops_counted):
            self._drops_counted += new
            self._dropped.inc(new)


class _Accounts(Collector):
    """An account is the same in every worker, so it is read when it is asked for."""

    def __init__(self, losses: Mapping[str, LossFigures]) -> None:
        self._losses = losses

    def collect(self) -> Iterator[GaugeMetricFamily]:
        def gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
            return GaugeMetricFamily(f"vouchgate_{name}", meaning, labels=("route", *labels))

        states = gauge("loss_state", "1 for the loss account's state.", "state")
        counts = gauge("loss_account", f"The account's counts. {WHAT_A_LOSS_IS}", "count")
        shares = gauge("loss_share", "The model-labelled loss, and its limit.", "of", "figure")
        scores = gauge("loss_score_auroc", "How well the score finds bad answers. 0.5 is chance.")
        for route, loss in self._losses.items():
            for state in State:
                states.add_metric((route, state), state is loss.state)
            for name in _COUNTS:
                counts.add_metric((route, name), getattr(loss, name))
            shares.add_metric((route, "answers", "limit"), loss.max_loss)
            for of, share in (("answers", loss.of_answers), ("served", loss.of_served)):
                for figure in ("estimate", "upper"):
                    if (value := getattr(share, figure)) is not None:
                        shares.add_metric((route, of, figure), value)
            if loss.score and loss.score.auroc is not None:
                scores.add_metric((route,), loss.score.auroc)
        yield from (states, counts, shares, scores) if self._losses else ()
