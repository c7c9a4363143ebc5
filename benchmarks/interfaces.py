"""The dock and Processing in a whole QGIS. Run features.py first, then `make benchmark-qgis`."""

import os
import shutil
import statistics
import time
import traceback
from pathlib import Path

import processing
from qgis import utils
from qgis.core import QgsProject, QgsRasterLayer, QgsSettings
from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication

WORK = Path(".cache/benchmarks").resolve()


def timed(label, action, dock=None, times=1):
    seconds = []
    for _ in range(times):
        QTest.qWait(2000 if dock else 30)  # as an analyst would pause
        began = time.perf_counter()
        action()
        while dock and dock.runner.task:
            QTest.qWait(5)
        seconds.append(time.perf_counter() - began)
    print(f"{label}: {statistics.median(seconds):.3f} s, at worst {max(seconds):.3f}", flush=True)


def main():
    results = WORK / "from_qgis"
    shutil.rmtree(results, ignore_errors=True)
    for key, value in {
        "results": str(results),
        "terms/buildings": "accepted",
        "dock_open": False,
    }.items():
        QgsSettings().setValue(f"groundshift/{key}", value)
    timed(
        "plugin start", lambda: (utils.loadPlugin("groundshift"), utils.startPlugin("groundshift"))
    )
    plugin = utils.plugins["groundshift"]
    timed("opening the dock", plugin.show_dock)
    dock = plugin.dock
    for side in (1024, 8192):
        layers = [QgsRasterLayer(str(WORK / f"{side}_tiled_{date}.tif"), date) for date in "AB"]
        for date, layer in zip(dock.detect.dates, layers, strict=True):
            date.layer.setLayer(QgsProject.instance().addMapLayer(layer))
        timed(
            f"dock, click to layers, {side}",
            dock.detect.detect.click,
            dock,
            3 if side == 1024 else 1,
        )
        parameters = dict(zip(("BEFORE", "AFTER"), layers, strict=True))
        timed(f"Processing, {side}", lambda p=parameters: processing.run("groundshift:detect", p))
    for name in ("small", "many"):
        folder = shutil.copytree(WORK / name, results / name)
        timed(f"open {name}", lambda f=folder: dock.open_run(f), dock)
        timed(f"queue of {dock.run.layer.featureCount()}", lambda: dock.tabs.setCurrentIndex(1))
        timed(
            "  verdict to next item",
            lambda: (QTest.keyClick(dock.review, "a"), QApplication.processEvents()),
            times=20,
        )
        timed(
            "  report of the accepted",
            lambda: dock.handover.report(dock.run, results / "a.pdf"),
            dock,
        )
        timed("  totals", lambda: dock.tabs.setCurrentIndex(2))
        dock.tabs.setCurrentIndex(0)
        for algorithm, more in (
            ("polygons", {"THRESHOLD": 0.55}),
            ("export", {"OUTPUT": str(results / "a.shp")}),
        ):
            parameters = {"RUN": str(folder)} | more
            timed(
                f"  Processing {algorithm}",
                lambda a=algorithm, p=parameters: processing.run(f"groundshift:{a}", p),
            )
    plugin.unload()


def guarded():
    try:
        main()
    except Exception:
        print(traceback.format_exc(), flush=True)
    os._exit(0)


QTimer.singleShot(1000, guarded)
