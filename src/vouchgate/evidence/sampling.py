"""Ask the client's request again, for a second opinion on the attempt."""

from msgspec import structs

from vouchgate.backends.http import Purpose
from vouchgate.backends.model import Model
from vouchgate.config import GatedRoute
from vouchgate.conversation.reply import Reply
from vouchgate.conversation.size import PromptSize
from vouchgate.conversation.text_calls import with_text_calls
from vouchgate.errors import BackendError, Fault
from vouchgate.evidence.judges import evidence_from
from vouchgate.evidence.source import Case
from vouchgate.offload import offload
from vouchgate.policy.attempts import answer_text
from vouchgate.wire import MESSAGES
from vouchgate.wire.outbound import as_sample

_LEAST_TEMPERATURE = 0.8  # or the same model would only repeat itself


async def sample(case: Case, route: GatedRoute) -> Reply | None:
    """From the witness, or else the local model. None if it gave no proper reply."""
    temperature = case.asked.temperature
    if route.witness == route.local_target:
        # Anthropic's format has 1 as its default, and allows no other beside thinking.
        is_default = temperature is None and case.plan.model(route.witness).wire is MESSAGES
        temperature = 1 if is_default else max(temperature or 0, _LEAST_TEMPERATURE)
    request = as_sample(case.asked, temperature)

    async def call(model: Model) -> Reply:
        size, window = PromptSize(request, model.target.system_prompt), await model.window()
        if window and await offload(size.exceeds, window):
            raise BackendError(Fault.OVERFLOW, "The prompt does not fit its window.")
        limit = request.max_tokens or model.default_limit
        limit = size.room_in(window, limit) if window and limit else limit
        buffered = await model.attempt(structs.replace(request, max_tokens=limit), Purpose.SAMPLE)
        usage = buffered.reply.usage if model.target.detect_truncation else None
        is_cut = await offload(size.was_cut, usage.input, window) if usage else False
        if is_cut:
            raise BackendError(Fault.OVERFLOW, "The server cut the prompt.")
        return with_text_calls(buffered.reply, case.request)

    reply = await evidence_from(case.plan, route.witness, Purpose.SAMPLE, call)
    return reply if reply and answer_text(reply).strip() else None
