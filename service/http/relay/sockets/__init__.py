"""Relaying WebSockets to an upstream.

`relaying` passes the handshake on, and then the `frames`. On a socket of the Responses API it reads
whole `messages`, and `lanes` puts each request through the proxy as one of the `calls`. A call
sends the tries, with `holding` for their first events and `following` for their conversation.
"""
