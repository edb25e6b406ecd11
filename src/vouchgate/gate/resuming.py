"""Make a whole history of a Responses request that refers to earlier replies, before any stage."""

from contextlib import suppress

from vouchgate.config import GatedRoute
from vouchgate.conversation.json_values import ALWAYS_FEW_BYTES, has_too_many_values
from vouchgate.errors import RequestError
from vouchgate.gate.journey import Journey
from vouchgate.gate.keeping import Keeping
from vouchgate.offload import offload, request_bytes
from vouchgate.state.replies import Link, Replies, ancestors_after
from vouchgate.state.store import StoreAwayError
from vouchgate.trace.trace import Trace
from vouchgate.wire import RESPONSES
from vouchgate.wire.documents import too_many_values
from vouchgate.wire.responses import history
from vouchgate.wire.responses.history import Item, Wishes
from vouchgate.wire.responses.ids import our_reply
from vouchgate.wire.responses.missing import missing_item, missing_reply

_AWAY = (
    "The gateway cannot reach its state store, which has the earlier replies."
    " Try again, or send the whole history."
)


def wishes_of(trace: Trace) -> Wishes | None:
    """None where the gateway stores no replies."""
    is_stateful = trace.incoming.wire is RESPONSES and isinstance(trace.route, GatedRoute)
    return Wishes.of(trace.incoming.envelope.fields) if is_stateful else None


async def resume(journey: Journey) -> Keeping | None:
    """Gives what the reply has to pass through, if anything. Raises `RequestError`."""
    wishes = wishes_of(journey.trace)
    if not wishes or not (wishes.stores or wishes.previous or await _names_stored_items(journey)):
        return None
    try:
        keeping = await _Resumption(journey, wishes).run()
    except StoreAwayError:
        raise RequestError(_AWAY, status=503, code="state_store_unavailable") from None
    return keeping if wishes.stores or wishes.previous else None


async def _names_stored_items(journey: Journey) -> bool:
    """For a request with `store: false`, which most likely needs nothing from here."""
    incoming = journey.trace.incoming
    if journey.route.mode == "active":  # it decodes the request anyway
        with suppress(RequestError):
            return history.may_name_stored_items(await incoming.decoded())
    return await offload(history.names_stored_items, incoming.envelope.fields)


class _Resumption:
    def __init__(self, journey: Journey, wishes: Wishes) -> None:
        self._trace = trace = journey.trace
        self._wishes = wishes
        self._capable = journey.first_choice().id
        caller = trace.incoming.identity.caller
        self._replies = Replies(journey.store, trace.config.state.idle_seconds, caller)

    async def run(self) -> Keeping:
        incoming, previous = self._trace.incoming, self._wishes.previous
        fields = incoming.envelope.fields
        chain, ancestors, providers_id = await self._chain(previous) if previous else ([], [], None)
        given = await offload(history.own_items, fields)
        own = await self._resolved(await self._without_others_reasoning(given))
        await self._check_size(chain, own)
        if chain or own != given or providers_id != previous:
            incoming.replace_fields(
                await offload(
                    lambda: history.with_history(fields, self._items(chain) + own, providers_id)
                )
            )
        link = Link(ancestors, [item.raw for item in own], [], None)
        at_provider = bool(providers_id) or history.uses_providers_state(fields)
        return Keeping(self._trace, self._replies, self._wishes, link, at_provider=at_provider)

    async def _chain(self, previous: str) -> tuple[list[Link], list[str], str | None]:
        """The links through `previous` and the next one's ancestors, or else a provider's id."""
        if (id := (await self._replies_with([previous])).get(previous)) is None:
            return [], [], previous
        last = (await self._replies.links([id])).get(id)
        if last and last.providers_id:
            return [], [], last.providers_id
        if not last or not (chain := await self._replies.chain(last)):
            raise missing_reply(previous)
        return chain, ancestors_after(id, last), None

    async def _replies_with(self, ids: list[str]) -> dict[str, str]:
        """The reply that each id was given out in, to any caller. A foreign id has none."""
        ours = {id: reply for id in ids if (reply := our_reply(id))}
        claims = await self._replies.claims([id for id in ids if id not in ours])
        return ours | {id: claim.reply for id, claim in claims.items()}

    async def _resolved(self, items: list[Item]) -> list[Item]:
        named = list(dict.fromkeys(item.head.id for item in items if item.head.is_reference))
        if not named:
            return items
        replies = await self._replies_with(named)
        links = await self._replies.links(list(set(replies.values())))
        found = {
            (reply, str(item.head.id)): [item] if self._suits(item, link) else []
            for reply, link in links.items()
            for item in map(Item.of, link.output)
        }
        resolved: list[Item] = []
        for item in items:
            id = item.head.id
            if not item.head.is_reference or id not in replies:
                resolved.append(item)
            elif (replies[id], id) in found:
                resolved += found[replies[id], id]
            else:
                raise missing_item(id)
        return resolved

    async def _without_others_reasoning(self, items: list[Item]) -> list[Item]:
        """The provider would fetch it for anyone. A history is whole without it."""
        ids = [item.head.id for item in items if item.head.is_stored_reasoning]
        try:
            claims = await self._replies.claims(ids)
            barred = {id for id, claim in claims.items() if claim.caller != self._replies.caller}
        except StoreAwayError:
            barred = set(ids)
        return [i for i in items if not (i.head.is_stored_reasoning and i.head.id in barred)]

    def _items(self, chain: list[Link]) -> list[Item]:
        items: list[Item] = []
        for link in chain:
            items += map(Item.of, link.input)
            items += [item for item in map(Item.of, link.output) if self._suits(item, link)]
        return items

    def _suits(self, item: Item, link: Link) -> bool:
        """Reasoning goes back only to the model that wrote it."""
        return link.model == self._capable or not item.is_reasoning

    async def _check_size(self, chain: list[Link], own: list[Item]) -> None:
        raws = [raw for link in chain for raw in (*link.input, *link.output)]
        raws += [item.raw for item in own]
        size = sum(map(len, raws))
        if size > (most := self._trace.config.server.max_body_bytes):
            message = f"With its stored history, the request is over {most} bytes."
            raise RequestError(f"{message} Start a new conversation.", status=413)
        request_bytes.set(max(size, request_bytes.get()))
        if size > ALWAYS_FEW_BYTES and await offload(has_too_many_values, *map(bytes, raws)):
            raise too_many_values("the request with its stored history")
