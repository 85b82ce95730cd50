"""The API's requests and answers. HTTP, MCP, dsh and the clients all take them from here."""
