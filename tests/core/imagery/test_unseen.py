"""Ground that was not seen is masked, counted, and causes no polygon."""

import numpy as np
import pytest
import rasterio
from groundshift import Image
from helpers import band, features, in_pixels, village, write, write_vector

ROWS, COLUMNS = np.mgrid[:1024, :1024]
CORNER = ROWS + 0.6 * COLUMNS < 330  # its edge cuts through the old houses
HOLE = (abs(ROWS - 300) < 60) & (abs(COLUMNS - 120) < 70)


def filled(pixels, hidden, value, dtype=np.uint8):
    return np.where(hidden[..., None], dtype(value), dtype(pixels))


def mask_band(path, pixels, hidden):
    write(path, filled(pixels, hidden, 200))
    with rasterio.open(path, "r+") as file:
        file.write_mask(~hidden)
    return path


def beside(name, cloud, clear):
    def store(path, pixels, hidden):
        write(path.with_name(f"{path.stem}_{name}.tif"), np.uint16(np.where(hidden, cloud, clear)))
        return write(path, filled(pixels, hidden, 240))

    return store


WAYS = {
    "nodata": lambda path, p, h: write(path, filled(p, h, 7), nodata=7),
    "nodata, int16": lambda path, p, h: write(path, filled(p, h, -9999, np.int16), nodata=-9999),
    "nodata set in QGIS": lambda path, p, h: Image(str(write(path, filled(p, h, 7))), nodata=7),
    "nan": lambda path, p, h: write(path, filled(p, h, np.nan, np.float32)),
    "alpha": lambda path, p, h: write(path, np.dstack([filled(p, h, 200), np.uint8(~h) * 255])),
    "mask band": mask_band,
    "undeclared black": lambda path, p, h: write(path, filled(p, h, 0)),
    "mask raster": lambda path, p, h: Image(
        str(write(path, filled(p, h, 240))), mask=str(write(path.with_name("m.tif"), np.uint8(h)))
    ),
    "scl": beside("SCL", 9, 4),
    "landsat collection 2": beside("QA_PIXEL", 22280, 21824),
    "landsat collection 1": beside("pixel_qa", 480, 322),
}
COLLARS = {
    "white": lambda path, p, h: write(path, filled(p, h, 255)),
    "black jpeg": lambda path, p, h: write(path, filled(p, h, 0), compress="jpeg", tiled=True),
    "white jpeg": lambda path, p, h: write(path, filled(p, h, 255), compress="jpeg", tiled=True),
    "float fill": lambda path, p, h: write(path, filled(p, h, -9999, np.float32)),
}


def check(run, hidden):
    masked = band(run).mask
    assert masked[hidden].mean() > 0.995
    assert np.array_equal(masked, band(run, "uncertainty").mask)
    assert np.array_equal(masked, band(run, "unseen") > 0)
    assert run.summary["masked_share"] == pytest.approx(masked.mean(), abs=1e-5)
    assert masked.mean() < hidden.mean() + 0.05
    assert len(features(run)) == 24


@pytest.mark.parametrize("way", WAYS)
def test_declared_or_plain_gaps(way, pair, detect, tmp_path):
    check(
        detect(WAYS[way](tmp_path / "early.tif", village()[0], CORNER | HOLE), pair[1]),
        CORNER | HOLE,
    )


@pytest.mark.parametrize("way", COLLARS)
def test_undeclared_collars(way, pair, detect, tmp_path):
    check(detect(pair[0], COLLARS[way](tmp_path / "late.tif", village()[1], CORNER)), CORNER)


def test_mask_polygons(pair, detect, tmp_path):
    mask = write_vector(tmp_path / "cloud.gpkg", [in_pixels(50, 240, 191, 361)])
    check(detect(Image(str(pair[0]), mask=mask), pair[1]), HOLE)


def test_a_white_roof_is_no_collar(pair, detect, tmp_path):
    after = village()[1].copy()
    after[820:900, :70] = after[100:200, 480:620] = 255
    assert detect(pair[0], write(tmp_path / "late.tif", after)).summary["masked_share"] == 0


def test_a_small_patch_of_data_in_a_large_empty_scene_is_found(detect, tmp_path):
    paths = []
    for number, image in enumerate(village()[:2]):
        canvas = np.zeros((4000, 4000, 3), np.uint8)
        canvas[1290:1400, 2330:2440] = image[430:540, 490:600]
        paths.append(write(tmp_path / f"{number}.tif", canvas, nodata=0, tiled=True))
    assert len(features(detect(*paths))) >= 2
