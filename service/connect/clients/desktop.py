"""The desktop applications, which can have the tools but not the proxy."""

from pathlib import Path

from picledger.connect.clients.base import SERVER, AgentClient, folder_from
from picledger.platform import desktop


class ClaudeDesktop(AgentClient):
    name, title = "claude-desktop", "Claude Desktop"
    rewrites_config = True

    @property
    def folder(self) -> Path:
        """The folder, which on Windows lies inside the MSIX package if it came as one."""
        local = folder_from("LOCALAPPDATA", Path.home() / "AppData" / "Local")
        packaged = local.glob("Packages/Claude_*/LocalCache/Roaming/Claude")
        return next(packaged, desktop.desktop_config_folder() / "Claude")

    @property
    def config_file(self) -> Path:
        return self.folder / "claude_desktop_config.json"


class Cursor(AgentClient):
    name, title, program = "cursor", "Cursor", "cursor"
    entry_type = "stdio"

    @property
    def folder(self) -> Path:
        return Path.home() / ".cursor"

    @property
    def config_file(self) -> Path:
        return self.folder / "mcp.json"


class VsCode(AgentClient):
    """Visual Studio Code, in its default profile."""

    name, title, program = "vscode", "VS Code", "code"
    entry = ("servers", SERVER)
    entry_type = "stdio"

    @property
    def folder(self) -> Path:
        return desktop.desktop_config_folder() / "Code" / "User"

    @property
    def config_file(self) -> Path:
        return self.folder / "mcp.json"
