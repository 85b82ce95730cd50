"""The MCP interface: one set of tools, served over HTTP and over standard input and output."""
