"""XYZ and WMS against a server on loopback that serves the sample pair."""

import subprocess
import sys
from pathlib import Path

import pytest
from qgis.core import QgsRectangle
from ui_helpers import click, messages

ESTATE = QgsRectangle(431200, 5311540, 431460, 5311800)


@pytest.fixture(scope="module")
def server(sample):
    script = Path(__file__).with_name("tile_server.py")
    with subprocess.Popen(
        [sys.executable, script, *sample], stdout=subprocess.PIPE, text=True
    ) as process:
        yield f"http://127.0.0.1:{process.stdout.readline().strip()}"
        process.kill()


def xyz(server, path):
    return f"type=xyz&zmin=0&zmax=18&url={server}{path}/%7Bz%7D/%7Bx%7D/%7By%7D.png"


def wms(server, date):
    return f"crs=EPSG:32631&format=image/png&layers={date}&styles&url={server}/wms"


def detect_in_view(dock):
    dock.detect.canvas.setExtent(ESTATE)
    dock.detect.area.setCurrentIndex(dock.detect.area.findData("view"))
    click(dock, dock.detect.detect)
    assert dock.run, messages(dock)
    return dock.run.record["summary"]


@pytest.mark.parametrize("kind", ["xyz", "wms"])
def test_web_layers_give_the_same_houses(dock, add_pair, server, kind):
    add_pair(
        *(xyz(server, f"/{date}") if kind == "xyz" else wms(server, date) for date in (0, 1)),
        provider="wms",
    )
    summary = detect_in_view(dock)
    assert summary["count"] == 24
    assert dock.run.layer.crs().authid() == "EPSG:32631"


def test_a_failed_tile_is_not_observed(dock, add_pair, server):
    add_pair(xyz(server, "/0"), xyz(server, "/broken/1"), provider="wms")
    summary = detect_in_view(dock)
    assert 0.2 < summary["masked_share"] < 0.8
    assert 0 < summary["count"] < 24


def test_a_web_layer_needs_an_area(dock, add_pair, server, tmp_path):
    add_pair(xyz(server, "/0"), xyz(server, "/1"), provider="wms")
    click(dock, dock.detect.detect)
    assert "needs an area" in messages(dock)
    assert not (tmp_path / "results").exists()
