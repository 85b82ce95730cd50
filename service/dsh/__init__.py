"""The door for DeepSeek Harness: a thin plugin in `bridge/`, its installer, and what it calls."""
