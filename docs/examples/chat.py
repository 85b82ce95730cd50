"""Chat about an image with a stand-in model, and print how many bytes reach that model.

The model listens on port 8099, and answers every request in the same words. The client is like any
agent: it sends its whole history to OPENAI_BASE_URL each time. See `docs/getting-started.md`.
"""

import base64
import json
import os
import sys
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

REPLY = {"role": "assistant", "content": "I see."}
# The proxy replaces an image only if the model has a tool with which to look at it again.
READ_IMAGE = {"name": "read_image", "parameters": {"properties": {"id": {"type": "string"}}}}


class Model(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        print(f"  The model received {len(body):,} bytes.")
        answer = json.dumps({"choices": [{"message": REPLY, "finish_reason": "stop"}]})
        self.send_response_only(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer.encode())


def chat(png: bytes) -> None:
    url = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    image = {"type": "image_url", "image_url": {"url": url}}
    tools = [{"type": "function", "function": READ_IMAGE}]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    messages: list[object] = []
    for turn, content in enumerate([[image], "What is it?", "Thank you."], 1):
        messages.append({"role": "user", "content": content})
        body = json.dumps({"model": "stand-in", "messages": messages, "tools": tools}).encode()
        print(f"Turn {turn}: the client sent {len(body):,} bytes.")
        request = urllib.request.Request(
            os.environ["OPENAI_BASE_URL"] + "/chat/completions",
            body,
            {"Content-Type": "application/json"},
        )
        with direct.open(request) as response:
            messages.append(json.load(response)["choices"][0]["message"])


if __name__ == "__main__":
    model = HTTPServer(("127.0.0.1", 8099), Model)
    threading.Thread(target=model.serve_forever, daemon=True).start()
    chat(Path(sys.argv[1]).read_bytes())
