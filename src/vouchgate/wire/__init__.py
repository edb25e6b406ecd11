"""Wire formats: bytes to the neutral model and back. No other layer knows their field names."""

from vouchgate.wire import chat, messages, responses
from vouchgate.wire.format import Format

CHAT: Format = chat
MESSAGES: Format = messages
RESPONSES: Format = responses
FORMATS: dict[str, Format] = {wire.NAME: wire for wire in (CHAT, MESSAGES, RESPONSES)}
