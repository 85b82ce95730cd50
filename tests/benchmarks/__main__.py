"""Prints each figure beside its target, and exits with 1 if one is missed."""

import argparse
import importlib
import sys
import tempfile
from pathlib import Path

from tests.benchmarks import chart

NAMES = [
    "commands",
    "serving",
    "storing",
    "sending",
    "rendering",
    "diagrams",
    "drawing",
    "stalling",
    "pruning",
    "backing_up",
    "finding",
    "waiting",
    "back_ends",
    "projecting",
    "proxying",
    "looping",
    "sockets",
    "threads",
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    parser.add_argument("--chart", action="store_true", help="redraw the chart in the docs")
    arguments = parser.parse_args()
    figures = []
    for name in arguments.names or NAMES:
        print(f"\n{name}")
        with tempfile.TemporaryDirectory() as folder:
            for figure in importlib.import_module(f"tests.benchmarks.{name}").run(Path(folder)):
                print(f"  {figure}", flush=True)
                figures.append(figure)
    if arguments.chart and (rates := [figure for figure in figures if figure.unit == "req/s"]):
        chart.draw(rates)
    return int(any(figure.missed for figure in figures))


if __name__ == "__main__":
    sys.exit(main())
