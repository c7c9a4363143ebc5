"""The whole process, from start to polygons on disk: python benchmarks/speed.py [CASE...]"""

import json
import subprocess
import sys
import sysconfig
import venv

import shapely
from common import CRS, GROUNDSHIFT, NORTH, ROOT, WEST, WORK, fresh, measure, mosaic
from pyogrio import raw

PEER = ROOT / ".cache" / "peer"
# Differs from the mosaic's CRS by a few metres across it, so that every pixel is resampled.
NEARBY_CRS = "+proj=tmerc +lon_0=-99.01 +k=0.9996 +x_0=499044.3 +y_0=-9 +datum=WGS84"


def detect(label: str, pair: list, *options: object) -> dict:
    output = fresh(label.replace(" ", "_"))
    cost = measure(*GROUNDSHIFT, "detect", *pair, "-o", output, *options)
    record = json.loads((output / "run.json").read_bytes())
    megapixels = record["grid"]["width"] * record["grid"]["height"] / 1e6
    print(
        f"{label}: {cost}, {megapixels / cost.seconds:.1f} MP/s, {record['summary']['count']} "
        f"polygons",
        flush=True,
    )
    return record | {"seconds": cost.seconds}


def small() -> None:
    detect("1024", mosaic(1024))


def main_case(side: int = 8192, device: str = "cpu") -> float:
    record = detect(str(side), mosaic(side), "--device", device)
    print(f"  on {record['device']}: {record['timings']}")
    return record["seconds"]


def install_peer() -> None:
    """In an environment of its own that sees the engine's, so both use one PyTorch."""
    if not (PEER / "ready").exists():
        venv.create(PEER, with_pip=True)
        (packages,) = PEER.glob("lib/*/site-packages")
        (packages / "engine.pth").write_text(
            f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})"
        )
        subprocess.run(
            [
                PEER / "bin/python",
                "-m",
                "pip",
                "install",
                "--quiet",
                "--no-compile",
                "geoai-py==0.40.1",
            ],
            check=True,
        )
        (PEER / "ready").touch()


def peer(side: int = 8192, device: str = "cpu") -> None:
    """geoai's loop, installed apart from the engine, beside ours."""
    install_peer()
    ours = main_case(side, device)
    for network in ("trial", "buildings"):
        arguments = [*mosaic(side), fresh("peer"), network, device]
        cost = measure(PEER / "bin/python", ROOT / "benchmarks" / "peer.py", *arguments)
        print(
            f"geoai with the {network} network: {cost}, {side**2 / 1e6 / cost.seconds:.2f} MP/s, "
            f"{cost.seconds / ours:.1f} times ours",
            flush=True,
        )


def gpu() -> None:
    peer(10_000, "cuda")


def scaling() -> None:
    for side in (4096, 20_000):
        detect(f"{side} tiled", mosaic(side))
        detect(f"{side} striped", mosaic(side, tiled=False))
        detect(f"{side} reprojected", mosaic(side), "--before-crs", NEARBY_CRS)


def small_area() -> None:
    square = shapely.box(WEST + 1024, NORTH - 1536, WEST + 1536, NORTH - 1024)
    for side in (4096, 20_000):
        detect(
            f"1024 of {side}", mosaic(side), "--aoi", json.dumps({"crs": CRS, "wkt": square.wkt})
        )


def fast() -> None:
    seconds = [
        detect(quality, mosaic(8192, quiet=True), "--quality", quality)["seconds"]
        for quality in ("standard", "fast")
    ]
    usual, screened = (
        shapely.from_wkb(raw.read(WORK / q / "changes.gpkg", layer=0)[2])
        for q in ("standard", "fast")
    )
    kept = len(set(shapely.STRtree(screened).query(usual, "intersects")[0]))
    print(
        f"  {seconds[0] / seconds[1]:.2f} times as fast, keeping {kept / len(usual):.1%} of the "
        f"objects"
    )


CASES = {
    "small": small,
    "main": main_case,
    "peer": peer,
    "scaling": scaling,
    "area": small_area,
    "fast": fast,
    "gpu": gpu,
}

if __name__ == "__main__":
    measure(*GROUNDSHIFT, "detect", *mosaic(1024), "-o", fresh("warm"))  # compiles the model once
    for case in sys.argv[1:] or list(CASES)[:-1]:
        CASES[case]()
