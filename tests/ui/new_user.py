"""Runs inside a whole QGIS, for test_new_user.py."""

import os
import time
import traceback
from pathlib import Path

import pyplugin_installer
from qgis import utils
from qgis.core import QgsProject
from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication, QMessageBox


def answer():
    dialog = QApplication.activeModalWidget()
    if isinstance(dialog, QMessageBox):
        agree = (QMessageBox.ButtonRole.AcceptRole, QMessageBox.ButtonRole.YesRole)
        next(button for button in dialog.buttons() if dialog.buttonRole(button) in agree).click()
    elif hasattr(dialog, "which"):
        dialog.file.setFilePath(str(Path.home() / "accepted.shp"))
        dialog.accept()
    elif dialog:
        print("Dismissed:", dialog.windowTitle(), flush=True)
        dialog.close()


def click(dock, button):
    began = time.monotonic()
    assert button.isVisible()
    button.click()
    while dock.runner.task:
        QTest.qWait(50)
    said = [item.text() for item in utils.iface.messageBar().items()]
    print(f"{button.text()}: {time.monotonic() - began:.0f} s", said[:2], flush=True)


def journey():
    installer = pyplugin_installer.instance()
    installer.installFromZipFile(os.environ["ZIP"])
    QTest.qWait(500)
    dock = utils.plugins["groundshift"].dock
    click(dock, dock.setup.set_up)
    for year in (2016, 2020):
        utils.iface.addRasterLayer(
            f"{os.environ['DATA']}/scenes/naip/claremont_51_{year}.tif", str(year)
        )
    click(dock, dock.detect.detect)
    assert dock.run.dates == ["2016", "2020"]
    dock.tabs.setCurrentIndex(1)
    QTest.keyClicks(dock.review, "ara")
    click(dock, dock.export)
    installer.uninstallPlugin("groundshift", quiet=True)
    assert "groundshift" not in utils.plugins
    print("ALL DONE")


def main():
    timer = QTimer(interval=100, timeout=answer)
    timer.start()
    try:
        journey()
    except Exception:
        print(traceback.format_exc())
    timer.stop()
    print(flush=True)
    QgsProject.instance().clear()
    utils.iface.actionExit().trigger()


QTimer.singleShot(0, main)
