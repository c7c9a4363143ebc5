import numpy as np
import rasterio
from groundshift.core.imagery import retile
from groundshift.core.imagery.box import Box
from groundshift.core.imagery.grid import Grid
from groundshift.core.imagery.raster import Raster
from groundshift.core.imagery.warp import warp
from helpers import CRS, NORTH, WEST, band, changed, f1, village, write, write_pair
from hypothesis import given
from hypothesis import strategies as st
from rasterio.transform import Affine

corner, length = st.integers(-50, 50), st.integers(1, 90)


@given(corner, corner, length, length, st.integers(1, 40))
def test_a_split_covers_its_box_exactly_once(top, left, rows, columns, side):
    box = Box(top, left, top + rows, left + columns)
    counts = np.zeros(box.shape)
    for part in box.split(side):
        counts[part.within(box)] += 1
    assert (counts == 1).all()


@given(st.floats(-180, 180), st.floats(0.1, 2), corner, corner)
def test_a_warped_pixel_comes_from_its_own_place(tmp_path_factory, angle, size, top, left):
    """Each pixel of the file holds its own map position."""
    transform = (
        Affine.translation(WEST, NORTH)
        @ Affine.rotation(angle)
        @ Affine.scale(size, -size)
        @ Affine.translation(-200, -200)
    )
    x, y = transform @ tuple(np.mgrid[:400, :400][::-1] + 0.5)
    path = write(
        tmp_path_factory.mktemp("warp") / "xy.tif",
        np.float32(np.dstack([x - WEST, NORTH - y])),
        transform,
    )
    with rasterio.open(path) as dataset:
        raster = Raster.of(dataset)
    raster.indexes = [1, 2]
    box = Box(top // 4, left // 4, top // 4 + 9, left // 4 + 13)
    pixels, valid = warp(raster, Grid(CRS, WEST, NORTH, 0.5, 99, 99, 1.0), box)
    rows, columns = np.mgrid[box.top : box.bottom, box.left : box.right] + 0.5
    assert valid.all()
    assert np.abs(pixels - np.dstack([columns, rows]) * 0.5).max() < 0.12


def test_striped_files_give_what_tiled_ones_do(village_run, detect, tmp_path, monkeypatch):
    monkeypatch.setattr(retile, "CACHED_BYTES", 0)
    monkeypatch.setattr(retile, "STRIP_BYTES", 1)
    run = detect(*write_pair(tmp_path, *village()[:2], compress="deflate"))
    assert "Preparing the images" in run.record["timings"]
    assert np.array_equal(band(run), band(village_run))
    assert f1(changed(run), village()[2]) > 88
