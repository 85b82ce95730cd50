"""A real nginx on loopback."""

import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.support.outside import program
from tests.support.processes import end, free_port, is_listening, wait_until


@contextmanager
def nginx(folder, http_block):
    """Run nginx with `http_block(port)` inside `http {}`, and yield the port."""
    port = free_port()
    temporaries = "".join(
        f"{kind}_temp_path {folder}/{kind};"
        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    config = folder / "nginx.conf"
    config.write_text(
        f"daemon off; master_process off; pid {folder}/nginx.pid; "
        "events { worker_connections 4096; } "
        f"http {{ access_log off; {temporaries} {http_block(port)} }}"
    )
    errors = folder / "nginx-errors.log"
    process = subprocess.Popen([program("nginx"), "-p", folder, "-c", config, "-e", errors])
    try:
        wait_until(lambda: process.poll() is not None or is_listening(port))
        assert process.poll() is None, errors.read_text()
        yield port
    finally:
        end(process)


@contextmanager
def documented_proxy(folder, *servers):
    """Run the example in `docs/operations.md` in front of `servers`, and yield its base URL."""
    page = (Path(__file__).parents[2] / "docs/operations.md").read_text()
    example = re.search(r"```nginx\n(.*?)```", page, re.DOTALL)[1]
    upstreams = " ".join(f"server 127.0.0.1:{server.port};" for server in servers)

    def adapted(port):
        return (
            example.replace("listen 80;", f"listen 127.0.0.1:{port};")
            .replace("server 127.0.0.1:8765;", upstreams)
            .replace("/var/log/nginx/picledger.log", str(folder / "access.log"))
        )

    with nginx(folder, adapted) as port:
        yield f"http://127.0.0.1:{port}/images"
