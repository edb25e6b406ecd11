import asyncio

from vouchgate.learning.account import count_answer


async def test_changes_that_wait_share_one_write(start, monkeypatch):
    gate = (await start(max_loss=0.05)).gate
    keeper, commit, writes = gate.keepers.of(gate.runtime.subjects["gw"]), gate._state.commit, []

    async def slow_commit(*arguments):
        writes.append(arguments)
        await asyncio.sleep(0)
        return await commit(*arguments)

    monkeypatch.setattr(gate._state, "commit", slow_commit)
    changes = [asyncio.create_task(keeper.change(count_answer)) for _ in range(200)]
    readings = [asyncio.create_task(keeper.read()) for _ in range(200)]
    await asyncio.sleep(0)
    changes.pop(1).cancel()  # the first to wait, whose client left
    books = await asyncio.gather(*changes, *readings)
    assert (len(writes), books[-1].account.answers) == (2, 200)
