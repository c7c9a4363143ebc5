"""`make demo`: detects on two files or on the synthetic sample, and shows the result in QGIS."""

import os
import subprocess
import sys
import time
from pathlib import Path

from groundshift.core.sample import write_sample

ROOT = Path(__file__).resolve().parents[1]
DEMO = ROOT / "demo"


def main() -> None:
    given = [os.path.abspath(path) for path in sys.argv[1:] if path]
    if len(given) == 1:
        sys.exit("Give both BEFORE= and AFTER=, or neither.")
    images = given or write_sample(DEMO)
    if not given:
        print("No files given, so this is a synthetic pair that Groundshift drew.")
    output = DEMO / time.strftime("run-%Y%m%d-%H%M%S")
    if subprocess.call(
        [sys.executable, "-I", "-m", "groundshift", "detect", *images, "-o", output]
    ):
        sys.exit(1)
    if sys.platform == "linux" and not (
        os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    ):
        print("There is no display, so QGIS is not opened.")
        return
    variables = {
        "GROUNDSHIFT_PYTHON": sys.executable,
        "GROUNDSHIFT_DEMO_RUN": str(output),
        "QGIS_PLUGINPATH": str(ROOT / ".cache" / "links"),
    }
    options = [
        "--noversioncheck",
        "--profiles-path",
        DEMO / "profile",
        "--code",
        ROOT / "tools" / "demo_in_qgis.py",
    ]
    subprocess.call([ROOT / "tools" / "qgis", "qgis", *options], env=os.environ | variables)


if __name__ == "__main__":
    main()
