"""A spending cap as users see it."""

from datetime import datetime

from msgspec import Struct

from vouchgate.observe.units import dollars

WARN_AT = 0.8


class CapFigures(Struct, frozen=True):
    owner: str  # "routes.ID" or "keys.NAME"
    usd: float
    per: str
    spent_usd: float | None  # None while the state store is away
    resets: datetime

    @property
    def is_reached(self) -> bool:
        return self.spent_usd is None or self.spent_usd >= self.usd

    @property
    def words(self) -> str:
        if self.spent_usd is None:
            return f"The spend of {self.owner} is unknown, because the state store is away."
        share = "all" if self.is_reached else f"{self.spent_usd / self.usd:.0%}"
        return (
            f"{self.owner} has spent {share} of its `max_spend`, {dollars(self.usd)} a {self.per}."
            f" It resets at {self.resets:%Y-%m-%dT%H:%M:%SZ}."
        )
