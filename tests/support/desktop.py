"""A desktop whose browser only notes what it was asked to open."""


def recording_desktop(folder):
    """Return the desktop's environment, and a function that lists the URLs opened so far."""
    browser, note = folder / "browser", folder / "opened"
    note.touch()
    browser.write_text(f'#!/bin/sh\necho noise\necho "$1" >> "{note}"\n')
    browser.chmod(0o755)
    return {"DISPLAY": ":99", "BROWSER": str(browser)}, lambda: note.read_text().split()


def fake_desktop(folder):
    """Return the desktop's environment, and a function that gives the latest URL, if any."""
    env, opened = recording_desktop(folder)
    return env, lambda: next(reversed(opened()), None)
