"""Copying the rows that matter from one ledger to another, of either database."""

from collections.abc import Callable

from sqlalchemy import RowMapping, insert, select

from storage import schema
from storage.ledger import Transaction

# The identity is the caller's to settle. The others describe files and jobs of one place.
_LOCAL = (schema.identity, schema.thumbnails, schema.unlink_queue, schema.leases)
TABLES = [table for table in schema.metadata.sorted_tables if table not in _LOCAL]


def is_blank(tx: Transaction) -> bool:
    return not any(tx.execute(select(table).limit(1)).first() for table in TABLES)


def copy_rows(
    source: Transaction, target: Transaction, key_of: Callable[[RowMapping], str]
) -> None:
    """`key_of` says where the target keeps the file of each row of `images`."""
    for table in TABLES:
        result = source.execute(select(table).execution_options(yield_per=2000)).mappings()
        for rows in result.partitions():
            if table is schema.images:
                target.execute(insert(table), [{**row, "key": key_of(row)} for row in rows])
            else:
                target.execute(insert(table), [dict(row) for row in rows])
