"""Other LLM gateways, each on loopback and with none of this shell's variables."""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tests.support.outside import program
from tests.support.processes import end, free_port, is_listening, wait_until

KEY = "sk-benchmark-only-0123456789"

# Portkey has no option for the address that it listens on.
_LISTEN_ON_LOOPBACK = """
const { prototype } = require("node:net").Server;
const { listen } = prototype;
prototype.listen = function (port) { return listen.call(this, port, "127.0.0.1"); };
"""


class Gateway(NamedTuple):
    """Where a client sends its requests."""

    base: str
    headers: tuple = ()


@contextmanager
def portkey(folder, upstream):
    """`gateway` is the program of npm's `@portkey-ai/gateway`."""
    port, preload = free_port(), folder / "loopback.cjs"
    preload.write_text(_LISTEN_ON_LOOPBACK)
    script = Path(program("gateway")).resolve()
    command = [program("node"), "--require", preload, script, f"--port={port}", "--headless"]
    with _running(command, {}, folder, port):
        headers = ("x-portkey-provider", "openai"), ("x-portkey-custom-host", upstream)
        yield Gateway(f"http://127.0.0.1:{port}/v1", headers)


@contextmanager
def litellm(folder, upstream):
    port, config = free_port(), folder / "litellm.yaml"
    target = {"model": "openai/m", "api_base": upstream, "api_key": "dummy"}
    config.write_text(json.dumps({"model_list": [{"model_name": "m", "litellm_params": target}]}))
    command = [program("litellm"), "--config", config, "--host", "127.0.0.1", "--port", str(port)]
    env = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_MASTER_KEY": KEY}
    with _running(command, env, folder, port):
        yield Gateway(f"http://127.0.0.1:{port}")


@contextmanager
def _running(command, env, folder, port):
    with (folder / f"{port}.log").open("w") as log:
        process = subprocess.Popen(
            command, env=env | {"HOME": str(folder)}, cwd=folder, stdout=log, stderr=log
        )
    try:
        wait_until(lambda: is_listening(port), 120)
        yield
    finally:
        end(process)
