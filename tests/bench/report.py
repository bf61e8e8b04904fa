"""Prints figures as Markdown tables, and holds them to their targets."""

import os
import platform
import re
from pathlib import Path


class Skipped(Exception):
    """A part lacks an input, which the message names."""


class Report:
    def __init__(self):
        self._met = 0
        self._missed = []
        self._skipped = []
        model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        print(f"{os.cpu_count()} cores of {model[1] if model else platform.machine()}")

    def header(self, *names):
        self._widths = [max(len(name), 7) for name in names]
        self._widths[0] = max(self._widths[0], 20)
        self.row(*names)
        print("|" + "|".join("-" * (width + 2) for width in self._widths) + "|")

    def row(self, *cells):
        texts = [f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells]
        padded = (text.ljust(width) for text, width in zip(texts, self._widths, strict=True))
        print("| " + " | ".join(padded) + " |", flush=True)

    def at_least(self, what, figure, target):
        self.judge(figure >= target, f"{what}: {figure:.2f}, to be at least {target:g}")

    def at_most(self, what, figure, target):
        self.judge(figure <= target, f"{what}: {figure:.2f}, to be at most {target:g}")

    def skip(self, what, reason):
        self._skipped.append(what)
        print(f"skipped: {reason}")

    def finish(self):
        print(f"\n{self._met} targets met, {len(self._missed)} missed")
        for line in self._missed:
            print(f"MISSED {line}")
        if self._skipped:
            print(f"skipped: {', '.join(self._skipped)}")
        return 1 if self._missed else 0

    def judge(self, is_met, line):
        print(f"{'met   ' if is_met else 'MISSED'} {line}", flush=True)
        if is_met:
            self._met += 1
        else:
            self._missed.append(line)
