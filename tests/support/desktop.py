"""A desktop whose browser only notes what it was asked to open."""


def fake_desktop(folder):
    """Returns the environment for it, and a function that gives the opened URL, if any."""
    browser, note = folder / "browser", folder / "opened"
    browser.write_text(
        f'#!/bin/sh\necho noise\necho "$1" > "{note}.new"\nmv "{note}.new" "{note}"\n'
    )
    browser.chmod(0o755)
    env = {"DISPLAY": ":99", "BROWSER": str(browser)}
    return env, lambda: note.read_text().strip() if note.exists() else None
