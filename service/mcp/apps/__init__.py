"""MCP Apps: the gallery and the picker inside the chat, for clients that declare the extension."""
