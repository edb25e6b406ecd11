"""The record of one upstream call: its tokens, its cost and its time."""

from collections.abc import Iterable
from contextlib import suppress
from time import monotonic

from msgspec import Struct, structs

from vouchgate.config import cost_of
from vouchgate.config.pricing import Pricing
from vouchgate.conversation.reply import Event, Reply, Usage, assemble
from vouchgate.conversation.thinking import with_thinking_apart
from vouchgate.errors import BackendError, Fault
from vouchgate.wire import sse
from vouchgate.wire.billing import reported_cost, served_model
from vouchgate.wire.format import Format
from vouchgate.wire.usage import Counts, counts_after, counts_in, estimated_tokens, reports_error

OK = "ok"
CANCELLED = "cancelled"  # by the deadline, by the gate, or because the client left

_NO_TOKENS = Usage(0, 0)
_MOST_TOKENS = 10**9  # a server that reports more has not counted


class Call(Struct, frozen=True, omit_defaults=True, gc=False):
    """`input_tokens` is the whole prompt, cached tokens included."""

    purpose: str
    target: str
    model: str
    outcome: str  # OK, CANCELLED, or the name of a `Fault` in lower case
    seconds: float
    cost_usd: float | None  # None: no price is known
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    estimated: bool = False  # the server gave no count, or no final one
    started: float | None = None  # seconds after the request arrived
    server: str | None = None  # its host, where the target has several
    cache_write_1h_tokens: int = 0
    priced_by_reply: bool = False  # it gave its cost, or named a model with another price

    @property
    def usage(self) -> Usage:
        cached = self.cache_read_tokens, self.cache_write_tokens
        return Usage(self.input_tokens, self.output_tokens, *cached, 0, self.cache_write_1h_tokens)


def total_cost(calls: Iterable[Call]) -> float | None:
    """None if any of them has no price."""
    costs = [call.cost_usd for call in calls]
    return None if None in costs else sum(filter(None, costs), 0.0)


class Meter(Struct):
    """Watches one try of one call. It can be read at any time: unfinished is cancelled."""

    purpose: str
    target: str
    model: str
    pricing: Pricing | None
    wire: Format
    sent: bytes
    started: float
    server: str | None = None
    kept: list[bytes] | None = None  # the reply, where its text is wanted
    streamed: bool = False
    outcome: str = CANCELLED
    _ended: float | None = None
    _counts: Counts | None = None
    _output_guess: int = 0
    _refused: bool = False

    def saw_body(self, body: bytes) -> None:
        self._counts, self.outcome = counts_in(body), OK
        if self._counts is None:
            self._output_guess = estimated_tokens(body)
        if self.kept is not None:
            self.kept.append(body)

    def saw_frames(self, block: bytes, *, last: bool) -> None:
        self.streamed = True
        self._counts = counts_after(block, self._counts)
        if not self._counts or not last:
            self._output_guess += block.count(b"data:")  # most servers send a token in each
        if self.kept is not None:
            self.kept.append(block)
        if last:
            self.outcome = Fault.SERVER.name.lower() if reports_error(block) else OK
            self.stop()

    def fail(self, error: BackendError) -> None:
        self.outcome = error.fault.name.lower()
        self._refused = error.status is not None or error.fault is Fault.CONNECTION
        self.stop()

    def stop(self) -> None:
        self._ended = self._ended or monotonic()

    @property
    def has_ended(self) -> bool:
        return self._ended is not None

    @property
    def is_free(self) -> bool:
        price = self.pricing.of(self.model) if self.pricing else None
        return cost_of(Usage(1, 1), price) == 0

    def kept_reply(self) -> Reply | None:
        """As much of it as can be read."""
        body = b"".join(self.kept or ())
        events: list[Event] = []
        with suppress(BackendError):
            if self.streamed:
                decoder = self.wire.stream_decoder()
                for frame in sse.frames(body):
                    events += decoder.feed(frame)
            elif body:
                events = self.wire.decode_reply(body)
        return with_thinking_apart(assemble(events)) if events else None

    def read(self, arrived: float) -> Call:
        usage, estimated = self._usage()
        cost, priced_by_reply = self._cost(usage)
        return Call(
            self.purpose,
            self.target,
            self.model,
            self.outcome,
            (self._ended or monotonic()) - self.started,
            cost,
            usage.input,
            usage.output,
            usage.cache_read,
            usage.cache_write,
            estimated,
            self.started - arrived,
            self.server,
            usage.cache_write_1h,
            priced_by_reply,
        )

    def _cost(self, usage: Usage) -> tuple[float | None, bool]:
        if usage is _NO_TOKENS:
            return 0.0, False
        counts = self._counts or {}
        # The cost in a stream that broke off may be that of its first tokens.
        if self.outcome == OK and (reported := reported_cost(counts)) is not None:
            return reported, True
        if not self.pricing:
            return None, False
        asked, name = self.pricing.of(self.model), served_model(counts)
        served = (self.pricing.of(name) if name and name != self.model else None) or asked
        return cost_of(usage, served), served != asked

    def _usage(self) -> tuple[Usage, bool]:
        usage = self.wire.read_usage(self._counts)
        counts = structs.astuple(usage) if usage else ()
        if usage and min(counts) >= 0 and max(counts) <= _MOST_TOKENS:
            if self.outcome == OK or not self.streamed:
                return usage, False
            return structs.replace(usage, output=max(usage.output, self._output_guess)), True
        if self._refused and not self.streamed:
            return _NO_TOKENS, False
        return Usage(estimated_tokens(self.sent), self._output_guess), True
