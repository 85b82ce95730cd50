"""The stored rules."""

import msgspec

from service.schemas.once import Config, Rule
from storage.ledger import Transaction
from storage.tables import once


def read(tx: Transaction) -> Config:
    stored = once.read_rules(tx)
    return Config({name: msgspec.json.decode(rule, type=Rule) for name, rule in stored.items()})


def write(tx: Transaction, config: Config) -> Config:
    rules = config.providers
    once.replace_rules(
        tx, {name: msgspec.json.encode(rule).decode() for name, rule in rules.items()}
    )
    return config


def rule_for(tx: Transaction, provider: str) -> Rule:
    return read(tx).providers.get(provider, Rule())
