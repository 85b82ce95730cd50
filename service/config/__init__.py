"""The settings, the home folder, and the server's lock on it."""
