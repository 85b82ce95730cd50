"""What the benchmarks share."""

import statistics
import time
from dataclasses import dataclass


@dataclass
class Figure:
    what: str
    value: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None

    @property
    def missed(self):
        too_low = self.at_least is not None and self.value < self.at_least
        return too_low or (self.at_most is not None and self.value > self.at_most)

    def __str__(self):
        bounds = {"at least": self.at_least, "at most": self.at_most}
        target = "".join(f"target: {word} {n:g}" for word, n in bounds.items() if n is not None)
        verdict = "  MISSED" if self.missed else ""
        return f"{self.what:<62}{self.value:>10,.2f} {self.unit:<6}{target}{verdict}".rstrip()


def milliseconds(work, *args):
    began = time.perf_counter()
    work(*args)
    return (time.perf_counter() - began) * 1000


def median_ms(work, inputs):
    return statistics.median(milliseconds(work, value) for value in inputs)
