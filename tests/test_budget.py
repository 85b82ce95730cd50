import asyncio

from service.concurrency.budget import Budget


def test_turns_come_in_order_as_room_is_given_back():
    async def scene():
        budget, served = Budget(10), []

        async def wait(name, amount):
            async with budget.take(amount):
                served.append(name)

        async with budget.take(99) as keep:
            waiting = {
                name: asyncio.create_task(wait(name, n))
                for name, n in [("gone", 9), ("a", 6), ("all", 10), ("b", 1)]
            }
            await asyncio.sleep(0)
            waiting["gone"].cancel()
            keep(4)
            await waiting["a"]
            assert served == ["a"]
        await waiting["b"]
        return served

    assert asyncio.run(scene()) == ["a", "all", "b"]
