"""The client side of the HTTP API, which the commands, the Python API, MCP and dsh share."""
