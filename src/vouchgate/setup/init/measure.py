"""Find the context window and the deadline that suit the local model on this machine."""

from collections.abc import Callable
from dataclasses import dataclass

from vouchgate.backends.catalog import read_serving
from vouchgate.backends.http import Endpoint
from vouchgate.backends.model import Model
from vouchgate.backends.server import Server
from vouchgate.config import Target
from vouchgate.errors import BackendError
from vouchgate.setup.doctor import probes
from vouchgate.setup.doctor.remedies import larger_window
from vouchgate.setup.doctor.timings import round_deadline
from vouchgate.setup.doctor.window import ADVISED_WINDOW, SMALLEST_WINDOW
from vouchgate.setup.init.servers import Choice

_GIVEN = "A flag set this figure."
_DEFAULT_DEADLINE = 60
_SHORTEST_DEADLINE, _LONGEST_DEADLINE = 30, 600
# A request of moderate size, with its judge calls.
_TOKENS_READ, _TOKENS_WRITTEN = 4000, 1000
_SAMPLE_READ, _SAMPLE_WRITTEN = 256, 32


@dataclass(frozen=True)
class Figure:
    """A setting, and a sentence on where it came from."""

    value: int | None
    origin: str


@dataclass(frozen=True)
class Measured:
    window: Figure
    deadline: Figure


def measure(
    local: Choice, window: int | None, deadline: int | None, tell: Callable[[str], None]
) -> Measured:
    """Measure whichever of `window` and `deadline` is not given. `tell` gets progress notes."""

    async def measure_at(endpoint: Endpoint) -> Measured:
        model = Model(Server("local", Target(id=local.model, llm_client=endpoint.name), endpoint))
        answers = not (window and deadline) and await _load(model, tell)
        return Measured(
            Figure(window, _GIVEN) if window else await _window(model, local, tell),
            Figure(deadline, _GIVEN) if deadline else await _deadline(model, answers),
        )

    return local.server.call(measure_at)


def deadline_for(read_per_second: float, written_per_second: float) -> int:
    seconds = _TOKENS_READ / read_per_second + _TOKENS_WRITTEN / written_per_second
    return min(max(round_deadline(seconds), _SHORTEST_DEADLINE), _LONGEST_DEADLINE)


async def _load(model: Model, tell: Callable[[str], None]) -> bool:
    """Make a first call, so that loading is not timed and Ollama has a window to report."""
    tell(f"Trying {model.target.id}, which may have to load first...")
    try:
        await probes.attempt(model, probes.greeting())
    except BackendError as error:
        tell(f"It did not answer: {error.cause}.")
        return False
    return True


async def _window(model: Model, local: Choice, tell: Callable[[str], None]) -> Figure:
    serving, preset = await read_serving(model.endpoint, local.model), local.server.preset
    if serving.window:
        if serving.window < SMALLEST_WINDOW:
            advice = larger_window(serving.software, ADVISED_WINDOW)
            tell(f"Its window is only {serving.window} tokens. For more: {advice}")
        return Figure(serving.window, "The server reported this size.")
    if preset.context_discovery:
        return Figure(None, "The gateway asks the server for it.")
    return Figure(None, "The server did not say: check with `vouchgate doctor`.")


async def _deadline(model: Model, answers: bool) -> Figure:
    default = Figure(_DEFAULT_DEADLINE, "A default: the model could not be timed.")
    if not answers:
        return default
    long_prompt = probes.client_request(probes.filler(_SAMPLE_READ), limit=1)
    long_reply = probes.client_request("Tell a long story.", limit=_SAMPLE_WRITTEN)
    try:
        reading = await probes.attempt(model, long_prompt)
        writing = await probes.attempt(model, long_reply)
    except BackendError:
        return default
    written = writing.reply.usage.output if writing.reply.usage else 0
    # A coarse clock can show no time at all.
    reads = _SAMPLE_READ / max(reading.seconds, 1e-3)
    writes = (written if written > 0 else _SAMPLE_WRITTEN) / max(writing.seconds, 1e-3)
    origin = f"The model read {reads:.0f} and wrote {writes:.0f} tokens a second."
    return Figure(deadline_for(reads, writes), origin)
