"""The stored rules."""

import msgspec

from service.schemas.once import Config, Rule
from storage.ledger import Transaction
from storage.tables import once


def read(tx: Transaction) -> Config:
    stored = once.read_rules(tx)
    # Not validated: a rule may be longer than a later release's limits allow.
    return Config({name: Rule(**msgspec.json.decode(rule)) for name, rule in stored.items()})


def write(tx: Transaction, config: Config) -> Config:
    rules = config.providers
    once.replace_rules(
        tx, {name: msgspec.json.encode(rule).decode() for name, rule in rules.items()}
    )
    return config


def rule_for(tx: Transaction, provider: str) -> Rule:
    return read(tx).providers.get(provider, Rule())
