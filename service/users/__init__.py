"""Recognising users: by token, by cookie, and by a one-time link."""
