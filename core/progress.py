"""Stages of a job: their progress, time left, timings and warnings."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .job import Event, Listener


class Progress:
    def __init__(self, listener: Listener) -> None:
        self.listener = listener
        self.timings: dict[str, float] = {}
        self.warnings: list[str] = []

    def notice(self, text: str) -> None:
        self.listener(Event("notice", text))

    def warn(self, text: str) -> None:
        self.warnings.append(text)
        self.listener(Event("warning", text))

    @contextmanager
    def stage(self, name: str, start: float, end: float) -> Iterator[Callable[[float], None]]:
        """Yields a function that takes the finished share of this stage."""
        began = time.monotonic()
        # Work taken over from an interrupted run must not count as speed.
        first: list[float] = []

        def advance(share: float) -> None:
            now = time.monotonic()
            if not first:
                first.extend([share, now])
            left = None
            if share > first[0]:
                left = (now - first[1]) / (share - first[0]) * (1 - share)
            self.listener(Event("progress", name, start + share * (end - start), left))

        self.listener(Event("progress", name, start))
        yield advance
        self.timings[name] = round(time.monotonic() - began, 3)
