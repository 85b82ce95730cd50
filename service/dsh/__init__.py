"""This package holds the DeepSeek Harness plugin in `bridge/`, its installer and its calls."""
