"""Store a Responses reply as it goes to the client, so that a later request can continue it."""

from collections.abc import AsyncIterator

from msgspec import structs

from vouchgate.gate.delivery import Body
from vouchgate.state.replies import Link, Replies
from vouchgate.trace.trace import Trace
from vouchgate.wire.responses.history import Wishes
from vouchgate.wire.responses.ids import OUR_ID, our_reply
from vouchgate.wire.responses.served import Served


class Keeping:
    """`link` lacks only the reply. With `at_provider`, the gateway has not seen all the history.

    The link goes under the gateway's own id, which is also the one that a keep-alive gives out.
    """

    def __init__(
        self, trace: Trace, replies: Replies, wishes: Wishes, link: Link, *, at_provider: bool
    ) -> None:
        self._trace = trace
        self._replies = replies
        self._link = link
        self._at_provider = at_provider
        self._id = OUR_ID + trace.incoming.id
        self._served = Served(wishes, is_stream=trace.incoming.envelope.stream)
        self._is_storing = self._is_stored = wishes.stores
        self._new_id: str | None = None
        self._claimed: set[str] = set()

    async def kept(self, body: Body) -> Body:
        return await self._kept(body) if isinstance(body, bytes) else self._kept_stream(body)

    async def _kept_stream(self, blocks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        async for block in blocks:
            yield await self._kept(block)

    async def _kept(self, piece: bytes) -> bytes:
        """The client sees no id before it is claimed, and no end before the reply is stored."""
        served = self._served
        served.read(piece)
        if self._is_storing:
            await self._claim_ids()
            if served.has_ended:
                self._is_storing = False
                self._is_stored = not served.has_failed and await self._store()
        return served.amended(is_stored=self._is_stored, new_id=self._new_id)

    async def _claim_ids(self) -> None:
        served = self._served
        for id in {served.id or "", *served.item_ids} - self._claimed:
            self._claimed.add(id)
            if id and not our_reply(id):
                is_item = id != served.id
                if not await self._replies.claim(id, self._id, replaces=is_item) and not is_item:
                    self._new_id = self._id  # the provider's would not lead back to this reply

    async def _store(self) -> bool:
        served = self._served
        link = structs.replace(self._link, output=served.output, model=self._trace.model)
        if self._at_provider:
            link = structs.replace(link, ancestors=[], input=[], providers_id=served.id)
        return bool(served.id) and await self._replies.add(self._id, link)
