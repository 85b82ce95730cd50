"""The LLM proxy: image-once for requests in the providers' own wire formats."""
