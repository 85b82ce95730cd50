"""picledger: the image service for AI agents.

Each command and each pixel worker runs this file, so it loads the Python API only on first use.
"""

__version__ = "0.4.0"
__all__ = ["AskResult", "Error", "Image", "ShowResult", "ask", "base_url", "show"]

if __name__ != "picledger":  # an editable install of 0.2.0, after `git pull`
    raise SystemExit("picledger: run `pip install --editable .` in its clone to finish the upgrade")

TYPE_CHECKING = False  # type checkers know the name, and `typing` is slow to import
if TYPE_CHECKING:
    from picledger.python_api import AskResult, Error, Image, ShowResult, ask, base_url, show
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'picledger' has no attribute {name!r}")
        from picledger import python_api

        return getattr(python_api, name)

    def __dir__() -> list[str]:
        return [*globals(), *__all__]
