"""Adding and removing image files, by the protocol in `docs/storage.md`."""
