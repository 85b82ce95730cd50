"""The route handlers. A handler's docstring is its OpenAPI description."""
