"""Wire formats: bytes to the neutral model and back. No other layer knows their field names."""

from vouchgate.wire import chat
from vouchgate.wire.format import Format

CHAT: Format = chat
FORMATS: dict[str, Format] = {wire.NAME: wire for wire in (CHAT,)}
