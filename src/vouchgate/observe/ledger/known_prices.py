"""Which prices the config lacks. The ledger keeps a copy, for commands that have only that file."""

from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from msgspec import Struct

if TYPE_CHECKING:
    from vouchgate.config import Config


class KnownPrices(Struct, frozen=True):
    file: str | None  # None: the config came from no file
    left_to_list: dict[str, tuple[str, str]]  # the model and URL of each target without a `price`
    capable: dict[str, str]  # the target of each route's baseline

    def lacks(self, target: str) -> bool:
        """Asked only for a report, since the price list is slow to load."""
        from vouchgate.config.price_list import listed_price

        return target in self.left_to_list and not listed_price(*self.left_to_list[target])


def known_prices(config: "Config") -> KnownPrices:
    from vouchgate.config.pricing import pricing_of

    path = str(config.file.absolute()).encode(errors="replace").decode()
    return KnownPrices(
        file=path if config.file.is_file() else None,
        left_to_list={
            name: (target.id, _without_secrets(pricing.url))
            for name, target in config.targets.items()
            if not (pricing := pricing_of(config, name)).fixed
        },
        capable={route.id: route.cloud_target for route in config.gated_routes.values()},
    )


def _without_secrets(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
