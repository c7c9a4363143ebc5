"""What a new user does, from the zip in an empty profile, and pip's two ways in. It downloads."""

import os
import subprocess
from pathlib import Path

import pytest
from qgis.core import QgsVectorLayer

ROOT = Path(__file__).resolve().parents[2]
pytestmark = pytest.mark.slow


def test_install_set_up_detect_review_export_and_uninstall(qgis_app, data, tmp_path):
    home = tmp_path / "张 三"
    home.mkdir()
    environment = {k: v for k, v in os.environ.items() if not k.startswith("GROUNDSHIFT")}
    environment |= {
        "HOME": str(home),
        "ZIP": str(max((ROOT / "dist").glob("*.zip"))),
        "DATA": str(data),
    }
    script = tmp_path / "new_user.py"
    script.write_text(Path(__file__).with_name("new_user.py").read_text())
    command = [
        "xvfb-run",
        "-a",
        "qgis",
        "--nologo",
        "--noversioncheck",
        "--profiles-path",
        home / "profiles",
        "--code",
        script,
    ]
    done = subprocess.run(
        command, env=environment, cwd=home, capture_output=True, text=True, timeout=1800
    )

    assert "ALL DONE" in done.stdout, done.stdout + done.stderr
    print(done.stdout)
    assert [f["status"] for f in QgsVectorLayer(str(home / "accepted.shp")).getFeatures()] == [
        "accepted"
    ] * 2
    assert not list(home.glob("profiles/**/plugins/groundshift"))
    assert subprocess.run(["pgrep", "-f", str(home)]).returncode == 1


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_pip_gives_a_working_command(way, data, tmp_path):
    """The libraries are the development engine's; the package and its models are the new ones."""
    python = ROOT / ".venv/bin/python"
    environment = {"PATH": "/usr/bin:/bin"} | {
        k: v for k, v in os.environ.items() if "CERT" in k or "PIP" in k or k == "HOME"
    }

    def run(*command, **variables):
        return subprocess.run(
            command,
            env=environment | variables,
            cwd=tmp_path,
            check=True,
            capture_output=True,
            text=True,
        ).stdout

    source = f"git+{ROOT.as_uri()}"
    if way == "wheel":
        run(python, "-m", "pip", "wheel", "--no-deps", source)
        source = next(tmp_path.glob("*.whl"))
    run(python, "-m", "pip", "install", "--no-deps", "--target", tmp_path / "site", source)
    here = {"PYTHONPATH": str(tmp_path / "site")}
    assert str(tmp_path) in run(
        python, "-c", "import groundshift; print(groundshift.__file__)", **here
    )
    images = [data / f"scenes/naip/claremont_51_{year}.tif" for year in (2016, 2020)]
    assert "changes" in run(
        tmp_path / "site/bin/groundshift", "detect", *images, "-o", "run", **here
    )
