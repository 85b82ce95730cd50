"""The HTTP interface: the Litestar app, and the server that runs it."""
