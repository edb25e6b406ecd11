"""Count the tokens of a Messages request."""

from vouchgate.backends.model import Model
from vouchgate.conversation.messages import media_in
from vouchgate.conversation.request import Request
from vouchgate.conversation.size import PromptSize
from vouchgate.errors import BackendError, Fault
from vouchgate.gate.confinement import keep_private
from vouchgate.gate.journey import Journey
from vouchgate.offload import offload
from vouchgate.wire.messages.write_reply import encode_count, is_count

_TOKENS_PER_ATTACHMENT = 1600  # about what Anthropic charges for a large image


async def count_tokens(journey: Journey) -> bytes:
    """The capable model's own count where it offers one, else an estimate."""
    incoming, model = journey.trace.incoming, journey.first_choice()
    await keep_private(journey)
    allowed = journey.plan.allowed
    if (allowed is None or model.name in allowed) and model.wire is incoming.wire:
        try:
            if is_count(body := await model.count_tokens(incoming.envelope.fields)):
                return body
        except BackendError as error:
            if error.fault is Fault.REFUSED and error.status == 400:
                raise
    return encode_count(await offload(_estimate, await incoming.decoded(), model))


def _estimate(request: Request, model: Model) -> int:
    attachments = sum(len(media_in(message.parts)) for message in request.messages)
    text = PromptSize(request, model.target.system_prompt).typical
    return text + attachments * _TOKENS_PER_ATTACHMENT
