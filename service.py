"""One request from QGIS: a JSON line in, then events out, one JSON line each.

The process ends the moment its input closes, so it cannot outlive QGIS.
"""

import json
import os
import queue
import threading
import traceback
from collections.abc import Callable
from typing import Any

from .core.job import Context, Event, GroundshiftError, Image, Job, Listener
from .core.process import finish, tune_process


def commands(listener: Listener) -> dict[str, Callable[..., Any]]:
    from . import api
    from .core import doctor
    from .core.detect import run_job
    from .core.imagery.source import describe
    from .core.results import suggest
    from .core.results.record import restore_views

    def write_sample(folder: str) -> list[str]:
        from .core.sample import write_sample

        return [str(path) for path in write_sample(folder)]

    return {
        "detect": lambda job: str(run_job(Job.from_dict(job), listener).folder),
        "describe": lambda images: [describe(Image(**image)) for image in images],
        "polygons": lambda **options: api.polygons(**options, listener=listener).summary,
        "overlay": lambda run, context: api.overlay(run, Context(**context)).summary,
        "export": lambda **options: api.export(**options, listener=listener),
        "suggest": lambda run: suggest.rank_for_learning(run, listener),
        "refine": lambda **options: api.refine(**options, listener=listener),
        "verify": api.verify,
        "views": restore_views,
        "sample": write_sample,
        "doctor": doctor.report,
        "self-test": lambda: doctor.self_test(listener),
    }


def main() -> None:
    tune_process()
    # Private copies: libraries that print cannot garble the events, and on Windows a thread
    # that waits on standard input itself would block the loading of DLLs.
    requests, events = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    inbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def watch() -> None:
        for line in requests:
            inbox.put(line)
        os._exit(1)

    def send(event: Event) -> None:
        events.write(event.to_line().encode())

    threading.Thread(target=watch, daemon=True).start()
    # Imported before the request comes: QGIS keeps one engine waiting, so a click starts at once.
    table = commands(send)
    from .core.errors import plain_errors
    from .core.process import preload

    preload(until=lambda: not inbox.empty())
    request = json.loads(inbox.get())
    try:
        with plain_errors():
            send(Event("done", result=table[request["command"]](**request["arguments"])))
    except GroundshiftError as error:
        send(Event("error", str(error)))
    except Exception as error:
        traceback.print_exc()
        send(Event("error", f"The engine met a fault ({error!r}). Use Copy diagnostics and report it."))
    finish(0)
