"""Reading and editing image-once's rules. A change applies from the next request."""

from collections.abc import Callable, Mapping

import msgspec

from service.caller import Caller
from service.once import rules
from service.schemas import parsing
from service.schemas.once import Config, Rule
from storage.ledger import Transaction
from storage.store import Store
from storage.tables import learned_limits
from storage.tables.once import lock_rules

_Rules = dict[str, Rule]


async def read(caller: Caller, store: Store) -> Config:
    caller.require_admin()
    return await store.ledger.read(rules.read)


async def replace(caller: Caller, store: Store, config: Config) -> Config:
    return await _edit(caller, store, lambda _: config.providers)


async def update(
    caller: Caller, store: Store, provider: str, changes: Mapping[str, object]
) -> Config:
    """Change some fields of one provider's rule. Raises `InvalidRequest`."""
    changed = Config({provider: msgspec.structs.replace(Rule(), **changes)})
    parsing.convert(msgspec.to_builtins(changed), Config)

    def change(old: _Rules) -> _Rules:
        return old | {provider: msgspec.structs.replace(old.get(provider, Rule()), **changes)}

    return await _edit(caller, store, change)


async def reset(caller: Caller, store: Store, provider: str) -> Config:
    """Drop a provider's rule, and the limits that the proxy learned for it."""
    config = await _edit(caller, store, lambda old: {n: r for n, r in old.items() if n != provider})
    await store.ledger.write(learned_limits.forget, provider)
    return config


async def _edit(caller: Caller, store: Store, change: Callable[[_Rules], _Rules]) -> Config:
    caller.require_admin()

    def apply(tx: Transaction) -> Config:
        lock_rules(tx)
        return rules.write(tx, Config(change(rules.read(tx).providers)))

    return await store.ledger.write(apply)
