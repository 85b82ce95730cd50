"""The MCP door: one set of tools, served over HTTP by the server and over stdio by a client."""
