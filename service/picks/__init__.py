"""Asking a person to choose."""
