"""Admin operations, shared by the CLI and the HTTP API."""
