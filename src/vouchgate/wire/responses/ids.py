"""The ids of the replies that the gateway writes. An item's id names its reply."""

import re

OUR_ID = "resp_vouchgate_"
_OUR_ITEM = re.compile(r"[a-z]+_vouchgate_(.*?).{0,4}", re.DOTALL)


def item_id(prefix: str, stamp_id: str, index: int) -> str:
    return f"{prefix}_vouchgate_{stamp_id}{index:04x}"


def our_reply(id: str) -> str | None:
    """The gateway's reply that has this id, or an item with it. None for a provider's id."""
    if id.startswith(OUR_ID):
        return id
    found = _OUR_ITEM.fullmatch(id)
    return OUR_ID + found[1] if found else None
