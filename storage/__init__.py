"""Image files and the ledger that accounts for them. `docs/storage.md` states the invariants."""
