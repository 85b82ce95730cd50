"""`python -m tests.benchmarks [NAME...]` prints each figure beside its target."""

import importlib
import sys
import tempfile
from pathlib import Path

NAMES = ["serving", "storing", "pruning", "waiting", "projecting", "proxying"]


def main(names):
    missed = 0
    for name in names:
        print(f"\n{name}")
        with tempfile.TemporaryDirectory() as folder:
            for figure in importlib.import_module(f"tests.benchmarks.{name}").run(Path(folder)):
                print(f"  {figure}", flush=True)
                missed += figure.missed
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or NAMES))
