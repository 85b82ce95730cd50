"""Saying how to reach a link from the far side of SSH or a container."""

import os
from unittest.mock import patch

import pytest

from picledger.client.browser import find_obstacle
from tests.support.pictures import png

SSH, CONTAINER = {"SSH_TTY": "/dev/pts/0"}, {"container": "podman"}


@pytest.mark.parametrize(
    "command", [["open"], ["show", "a.png", "a.png"], ["ask", "Which?", "A", "--ttl", "1s"]]
)
def test_each_command_says_it_once_beside_its_output(server, command):
    (server.home.work / "a.png").write_bytes(png())
    result = server.home.run(*command, "--json", env=SSH, status=int(command[0] == "ask"))
    port = server.url.rpartition(":")[2]
    assert result.stderr.count(f"ssh -L {port}:127.0.0.1:{port}") == 1
    assert "ssh" not in result.stdout


@pytest.mark.parametrize(
    ("variables", "link", "remedy"),
    [
        (SSH | CONTAINER, "http://[::1]/ask/a", "ssh -L 80:[::1]:80"),
        (CONTAINER, "http://localhost:81/ask/a", "-p 127.0.0.1:81:81"),
        (CONTAINER | {"DISPLAY": ":0"}, "http://localhost:81/ask/a", None),
        (SSH, "https://pictures.example/ask/a", None),
    ],
)
def test_only_a_loopback_link_with_no_desktop_needs_it(variables, link, remedy):
    with patch.dict(os.environ, variables, clear=True):
        obstacle = find_obstacle(link)
    assert remedy in obstacle.remedy if remedy else obstacle is None
