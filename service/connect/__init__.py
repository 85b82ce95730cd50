"""Registering picledger in the configuration files of agent clients, and undoing that."""
