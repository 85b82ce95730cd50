"""What the clients share: `show`, `ask`, `mcp` and the dsh bridge."""
