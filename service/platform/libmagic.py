"""Finding the libmagic that our dependencies ship, on each operating system."""

import importlib.util
import os
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path


@contextmanager
def bundled_libmagic() -> Iterator[str]:
    """Make `import magic` load the library from our wheels, and yield its database's path."""
    environment = os.environ.copy()
    try:
        if sys.platform == "win32":
            # python-magic prefers a DLL in the working folder or on PATH, and libmagic cannot open
            # a path that is not ASCII.
            package = importlib.util.find_spec("magic")
            assert package
            assert package.origin
            os.environ["PATH"] = ""
            with chdir(Path(package.origin).parent):
                yield "magic.mgc"
        else:
            import pylibmagic  # edits the library search path

            yield str(pylibmagic.data / "magic.mgc")
    finally:
        os.environ.clear()
        os.environ.update(environment)
