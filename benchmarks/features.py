"""Every model and every command on small and large inputs, through the command line.

It leaves the runs that interfaces.py times in QGIS.
"""

import shutil
import sys

import numpy as np
import rasterio
import shapely
from common import CRS, GROUNDSHIFT, NORTH, WEST, WORK, fresh, measure, mosaic
from groundshift.models.registry import bundled_models
from pyogrio import raw
from rasterio.transform import from_origin


def timed(label: str, *arguments: object) -> float:
    cost = measure(*GROUNDSHIFT, *arguments)
    print(f"{label}: {cost}", flush=True)
    return cost.seconds


def as_dates(side: int, count: int, pixel_size: float, bands: list[str]) -> list:
    """The mosaic, relabelled with this pixel size and these bands, as so many dates."""
    paths = []
    for number in range(count):
        with rasterio.open(mosaic(side)[number > 0]) as source:
            profile = source.profile | {
                "count": len(bands),
                "transform": from_origin(WEST, NORTH, pixel_size, pixel_size),
            }
            pixels = source.read([1, 2, 3, 2][: len(bands)])
        paths.append(WORK / f"dated_{2016 + number}.tif")
        with rasterio.open(
            paths[-1], "w", **profile | {"photometric": "minisblack", "zlevel": 1}
        ) as file:
            file.write(pixels)
            file.descriptions = bands
    return paths


def models() -> None:
    for name, model in bundled_models().items():
        for side in (1024, 4096):
            pair = as_dates(
                side, 2, model.card.pixel_size or 0.5, model.card.bands or ["red", "green", "blue"]
            )
            for label in ("first", "compiled") if side == 1024 else ("compiled",):
                timed(
                    f"{name} {side} {label}", "detect", *pair, "-o", fresh("model"), "--model", name
                )


def series() -> None:
    dates = as_dates(4096, 5, 0.5, ["red", "green", "blue"])
    pair = timed("one pair", "detect", *dates[:2], "-o", fresh("pair"))
    five = timed("five dates", "series", *dates, "-o", fresh("series"))
    print(f"  {five / (4 * pair):.0%} of four pairs")


def painted(name: str, values: np.ndarray) -> None:
    """A copy of the large run, with this tile repeated as its probabilities."""
    shutil.copytree(WORK / "large", fresh(name))
    with rasterio.open(WORK / name / "probability.tif", "r+") as file:
        file.write(
            np.tile(values, np.floor_divide(file.shape, values.shape) + 1)[
                : file.height, : file.width
            ],
            1,
        )


def polygons() -> None:
    timed("detect small", "detect", *mosaic(1024), "-o", fresh("small"))
    timed("detect large", "detect", *mosaic(8192), "-o", fresh("large"))
    y, x = np.mgrid[:26, :26] - 12.3
    painted("many", np.uint8(np.hypot(x, y) < 8) * 240)
    y, x = np.mgrid[:128, :128] - 60
    painted("spanning", np.uint8(np.hypot(x, y) > 20) * 240)
    timed(
        "redraw one polygon that spans the scene, with 4,096 holes", "polygons", WORK / "spanning"
    )
    x, y = (
        corner.ravel() for corner in np.mgrid[WEST : WEST + 4096 : 40, NORTH - 4096 : NORTH : 40]
    )
    boxes = shapely.to_wkb(shapely.box(x, y, x + 40, y + 40))
    parcels = WORK / "parcels.gpkg"
    raw.write(
        str(parcels), boxes, [np.arange(len(x))], ["parcel"], crs=CRS, geometry_type="Polygon"
    )
    for name in ("small", "many"):
        run = WORK / name
        timed(f"redraw {name}", "polygons", run)
        timed(f"redraw {name} again", "polygons", run, "--threshold", 0.6)
        timed(f"overlay {name} with 10,000 parcels", "overlay", run, "--parcels", parcels)
        for suffix in ("shp", "gpkg", "csv"):
            timed(f"export {name} to {suffix}", "export", run, "-o", WORK / f"export.{suffix}")
        timed(f"verify {name}", "verify", WORK / "small" if name == "small" else WORK / "large")


if __name__ == "__main__":
    for case in sys.argv[1:] or ["models", "series", "polygons"]:
        {"models": models, "series": series, "polygons": polygons}[case]()
