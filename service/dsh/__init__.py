"""The interface for DeepSeek Harness: the plugin in `bridge/`, its installer, and its calls."""
