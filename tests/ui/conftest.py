import os
import shutil
import subprocess
from pathlib import Path

import pytest
from qgis.core import QgsCoordinateReferenceSystem, QgsProject, QgsRasterLayer, QgsSettings
from qgis.gui import QgsMessageBar
from ui_helpers import engines, wait_for


@pytest.fixture(scope="session")
def data(data, tmp_path_factory):
    """A copy, because QGIS writes statistics beside the rasters that it opens."""
    copy = tmp_path_factory.mktemp("data")
    for name in ("scenes", "formats"):
        shutil.copytree(data / name, copy / name, copy_function=shutil.copyfile)
    return copy


@pytest.fixture(scope="session")
def cli():
    from groundshift.ui.engine import clean_environment

    def run(*arguments):
        command = [
            os.environ["GROUNDSHIFT_PYTHON"],
            "-I",
            "-m",
            "groundshift",
            *map(str, arguments),
        ]
        return subprocess.run(
            command, env=clean_environment(), check=True, capture_output=True, text=True
        ).stdout

    return run


@pytest.fixture(scope="session")
def sample(cli, tmp_path_factory):
    return [
        Path(line) for line in cli("sample", "-o", tmp_path_factory.mktemp("sample")).splitlines()
    ]


@pytest.fixture(scope="session")
def sample_run(cli, sample, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "village"
    cli("detect", *sample, "-o", folder)
    return folder


@pytest.fixture
def iface(qgis_iface, monkeypatch):
    """pytest-qgis's stand-in for QGIS's main window, given a real message bar."""
    bar = QgsMessageBar()
    monkeypatch.setattr(qgis_iface, "messageBar", lambda: bar)
    for name in (
        "addPluginToRasterMenu",
        "removePluginRasterMenu",
        "removeToolBarIcon",
        "addToolBarIcon",
    ):
        monkeypatch.setattr(qgis_iface, name, lambda *_: None, raising=False)
    window = qgis_iface.mainWindow()
    monkeypatch.setattr(qgis_iface, "addDockWidget", window.addDockWidget)
    window.resize(1200, 760)
    window.show()
    qgis_iface.mapCanvas().setDestinationCrs(QgsCoordinateReferenceSystem("EPSG:32631"))
    return qgis_iface


@pytest.fixture
def plugin(iface, tmp_path):
    import groundshift

    settings = QgsSettings()
    settings.remove("groundshift")
    for key, value in {
        "results": str(tmp_path / "results"),
        "terms/buildings": "accepted",
        "reviewer": "R. Viewer",
        "dock_open": False,
    }.items():
        settings.setValue(f"groundshift/{key}", value)
    loaded = groundshift.classFactory(iface)
    loaded.initGui()
    yield loaded
    loaded.unload()
    QgsProject.instance().clear()
    wait_for(lambda: not engines(), 3)


@pytest.fixture
def dock(plugin):
    plugin.show_dock()
    return plugin.dock


@pytest.fixture
def add_pair(dock):
    def add(*sources, provider="gdal"):
        layers = [
            QgsRasterLayer(
                str(s), Path(str(s)).stem if provider == "gdal" else f"web {n}", provider
            )
            for n, s in enumerate(sources)
        ]
        assert all(layer.isValid() for layer in layers)
        while len(dock.detect.dates) < len(layers):
            dock.detect.more.click()
        for layer in layers:
            QgsProject.instance().addMapLayer(layer)
        for date, layer in zip(dock.detect.dates, layers):
            date.layer.setLayer(layer)
        return layers

    return add


@pytest.fixture
def run(dock, sample_run, tmp_path):
    """A copy of the sample's run, open in the Review tab."""
    dock.open_run(Path(shutil.copytree(sample_run, tmp_path / "village")))
    wait_for(lambda: not dock.runner.task)
    dock.tabs.setCurrentIndex(1)
    return dock.run
