"""Reading and writing the rules that say how image-once treats each provider."""

import msgspec

from picledger.schemas.once import Config, Rule
from picledger.storage.ledger import Transaction
from picledger.storage.tables import once


def read(tx: Transaction) -> Config:
    stored = once.read_rules(tx)
    return Config({name: _decode(rule) for name, rule in stored.items()})


def write(tx: Transaction, config: Config) -> Config:
    rules = config.providers
    once.replace_rules(
        tx, {name: msgspec.json.encode(rule).decode() for name, rule in rules.items()}
    )
    return config


def _decode(stored: str) -> Rule:
    """Decode a rule without validating it, since it may be over a later release's limits."""
    values = msgspec.json.decode(stored)
    names = zip(Rule.__struct_fields__, Rule.__struct_encode_fields__, strict=True)
    return Rule(**{name: values[key] for name, key in names if key in values})


def rule_for(tx: Transaction, provider: str) -> Rule:
    """Return a provider's rule, or the default one if it has none."""
    stored = once.read_rules(tx).get(provider)
    return _decode(stored) if stored else Rule()
