"""Run by QGIS at its start for `make demo`: loads the plugin, the images and the run."""

import json
import os
from pathlib import Path

from qgis import utils
from qgis.core import QgsProject, QgsRasterLayer
from qgis.PyQt.QtCore import QTimer


def show() -> None:
    utils.loadPlugin("groundshift")
    utils.startPlugin("groundshift")
    plugin = utils.plugins["groundshift"]
    plugin.show_dock()
    folder = Path(os.environ["GROUNDSHIFT_DEMO_RUN"])
    images = json.loads((folder / "run.json").read_bytes())["inputs"]
    for number, (date, image) in enumerate(zip(plugin.dock.detect.dates, images, strict=True), 1):
        source = Path(image["source"])
        shown = source if source.is_file() else folder / "views" / f"date_{number}.vrt"
        date.layer.setLayer(
            QgsProject.instance().addMapLayer(QgsRasterLayer(str(shown), source.stem))
        )
    plugin.dock.open_run(folder)
    QTimer.singleShot(500, utils.iface.mapCanvas().zoomToFullExtent)


QTimer.singleShot(0, show)
