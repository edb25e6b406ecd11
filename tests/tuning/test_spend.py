import asyncio

import pytest

from vouchgate.backends.calls import OK, Call
from vouchgate.config import Price, Target
from vouchgate.errors import ConfigError
from vouchgate.tuning.spend import CapReachedError, SpendCap, most_cost, require_prices


def costing(dollars):
    return lambda: [Call("grade", "cloud", "big", OK, 1, dollars, 0, 0)]


async def spend(cap, most, dollars):
    async with cap.holding(most, costing(dollars)):
        await asyncio.sleep(0)


async def test_work_that_could_pass_the_cap_never_starts():
    cap = SpendCap(10, spent=3)
    await spend(cap, 7, 2)
    with pytest.raises(CapReachedError, match=r"\$5.0000 of \$10 is spent.*up to \$6.0000"):
        await spend(cap, 6, 1)
    assert cap.spent == 5


async def test_work_at_once_waits_for_room_and_stays_under_the_cap():
    cap = SpendCap(10)
    ends = await asyncio.gather(*(spend(cap, 4, 1) for _ in range(20)), return_exceptions=True)
    assert (ends.count(None), cap.spent) == (7, 7)
    assert all(isinstance(end, CapReachedError) for end in filter(None, ends))


async def test_cheap_work_does_not_take_the_room_that_earlier_work_awaits():
    cap = SpendCap(10)
    asked = [spend(cap, 5, 1), spend(cap, 8, 8), spend(cap, 3, 3), spend(cap, 1, 1)]
    ends = await asyncio.gather(*asked, return_exceptions=True)
    assert ([end is None for end in ends], cap.spent) == ([True, True, False, True], 10)


async def test_work_that_fails_is_still_charged():
    cap = SpendCap(10)
    with pytest.raises(TimeoutError):
        async with cap.holding(4, costing(3)):
            raise TimeoutError
    await spend(cap, 7, 0)
    assert cap.spent == 3


async def test_free_work_goes_on_past_the_cap_and_any_work_without_one():
    full, unlimited = SpendCap(1, spent=2), SpendCap(None)
    await spend(full, 0, 0)
    await spend(unlimited, 1e9, 5)
    assert (full.spent, unlimited.spent) == (2, 5)


def test_the_worst_case_pays_the_dearest_input_price():
    assert most_cost(Price(input=3, output=15, cache_write=4), 10**6, 10**5) == 5.5


def test_a_cap_needs_every_price():
    free = Target(id="small", llm_client="near", price=Price(input=0, output=0))
    targets = {"local": free, "cloud": Target(id="big", llm_client="far")}
    require_prices(targets, ["local"])
    with pytest.raises(ConfigError, match=r"targets\.cloud has no price"):
        require_prices(targets, targets)
