"""Set-up's failures, against an index on loopback. test_new_user.py does a whole installation."""

import os
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from groundshift.ui import engine
from groundshift.ui.install import build, places, uv
from qgis.core import QgsNetworkAccessManager
from qgis.PyQt.QtNetwork import QNetworkProxy
from qgis.PyQt.QtWidgets import QApplication
from ui_helpers import click, finish, messages

ENGINE = os.environ.get("GROUNDSHIFT_PYTHON")


@pytest.fixture
def no_engine(monkeypatch, tmp_path):
    monkeypatch.delenv("GROUNDSHIFT_PYTHON")
    monkeypatch.setenv("GROUNDSHIFT_HOME", str(tmp_path / "家"))


@pytest.fixture
def index(tmp_path):
    (tmp_path / "index/uv").mkdir(parents=True)
    server = HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "index")
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield f"http://127.0.0.1:{server.server_port}"
    server.shutdown()


def test_with_no_engine_there_is_one_button(no_engine, dock):
    assert dock.setup.set_up.isVisible()
    assert not dock.detect.detect.isVisible()


def test_a_failed_download_says_what_to_do(no_engine, dock, index):
    dock.setup.index.setText(f"{index}/nothing")
    click(dock, dock.setup.set_up)
    assert "Check the connection, and the proxy" in messages(dock)
    assert dock.setup.set_up.isEnabled()


def test_a_uv_with_another_checksum_is_not_kept(no_engine, dock, index, tmp_path):
    for pin in uv.PINS.read_text().split('"'):
        if "#" in pin:
            (tmp_path / "index/uv" / pin.partition("#")[0]).write_text("something else")
    dock.setup.index.setText(index)
    click(dock, dock.setup.set_up)
    assert "is not the file that was expected" in messages(dock)
    assert not list((tmp_path / "家").iterdir())


def test_an_existing_python_is_tested_before_it_is_used(no_engine, dock):
    dock.setup.adopt(sys.executable)  # QGIS's own, which has no PyTorch
    finish(dock)
    assert "lacks something that it needs" in messages(dock)
    assert engine.find_python() is None
    dock.setup.adopt(ENGINE)
    finish(dock)
    assert engine.find_python() == ENGINE
    assert dock.detect.detect.isVisible()


def test_an_old_engine_serves_until_the_new_one_has_passed(no_engine):
    old, new = places.engines_home() / "e0", places.wanted_engine()
    for folder in (old, new):
        folder.mkdir(parents=True)
    (old / places.READY).touch()
    assert places.installed_python() == str(places.python_in(old))
    (new / places.READY).touch()
    assert places.installed_python() == str(places.python_in(new))


def test_qgis_proxy_reaches_uv(qgis_app):
    manager = QgsNetworkAccessManager.instance()
    manager.setFallbackProxyAndExcludes(
        QNetworkProxy(QNetworkProxy.ProxyType.HttpProxy, "127.0.0.1", 3128, "me", "p@ss"), [], []
    )
    try:
        assert uv.proxy_variables()["HTTPS_PROXY"] == "http://me:p%40ss@127.0.0.1:3128"
    finally:
        manager.setFallbackProxyAndExcludes(QNetworkProxy(), [], [])


def test_uvs_failures_are_explained_and_diagnostics_hold_no_login(dock):
    assert "GB free" in str(build.explain(["error: No space left on device (os error 28)"]))
    failure = str(
        build.explain(
            ["error: Failed to fetch: `http://me:hunter2@127.0.0.1/simple/?token=hunter2`"]
        )
    )
    assert "proxy" in failure
    dock.copy_diagnostics()
    finish(dock)
    copied = QApplication.clipboard().text()
    assert all(word in copied for word in ("QGIS 3", "openvino", "Failed to fetch"))
    assert "hunter2" not in copied
