"""The API's requests and answers. HTTP, MCP, dsh and the clients all use them."""
