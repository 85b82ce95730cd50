"""Checks of the home and the fonts."""

import os
import shutil

from picledger.cli.checks.base import Finding, fault, ok, warning
from picledger.config import home as homes
from picledger.config import instance, stores, tokens
from picledger.config.settings import ENV_PREFIX, Settings
from picledger.errors import Failure
from picledger.images import fonts
from picledger.storage import platform
from picledger.storage.errors import NeedsMigration, StoreError
from picledger.storage.files.folder import NEARLY_FULL_BYTES


def check_home(settings: Settings) -> Finding:
    home = settings.home
    elsewhere = f"or name another folder in {ENV_PREFIX}HOME"
    try:
        homes.require_own(home)
    except (Failure, StoreError) as error:
        return fault("home", str(error), f"Run picledger as the folder's owner, {elsewhere}.")
    nearest = next(folder for folder in (home, *home.parents) if folder.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        return fault("home", f"{nearest} is not a writable folder", f"Make it one, {elsewhere}.")
    if platform.is_open_to_others(token := tokens.path(home)) and platform.is_open_to_others(home):
        return warning("home", f"other users can read {token}", "Make that file private to you.")
    if not settings.url and instance.last_port(home) is not None:
        try:
            with stores.locate(settings) as store:
                store.check()
        except NeedsMigration as error:
            return fault("home", str(error), "Then follow the upgrade steps in CHANGELOG.md.")
        except (Failure, StoreError) as error:
            remedy = "If it is damaged, run `picledger restore BACKUP` with a new, empty home."
            return fault("home", str(error), remedy)
        if not settings.token and not token.exists():
            remedy = (
                f"Set {ENV_PREFIX}TOKEN if the server was started with it. Otherwise restart the "
                "server, which makes a new token, and connect each client again."
            )
            return fault("home", f"{token} is missing", remedy)
    if (free := shutil.disk_usage(nearest).free) < NEARLY_FULL_BYTES:
        detail = f"{home} has only {free // 2**20} MiB of free disk"
        return warning("home", detail, "Free some space, for example with `picledger prune`.")
    return ok("home", str(home) if home.exists() else f"{home} will be made on first use")


def check_fonts() -> Finding:
    if not (missing := fonts.missing_scripts()):
        return ok("fonts", "text in an SVG can be drawn")
    detail = f"an SVG is refused if it has text in {', '.join(missing)}"
    if "Latin" in missing:
        return fault("fonts", detail, "Install picledger again: its own font is missing.")
    return warning("fonts", detail, fonts.REMEDY)
