import cv2
import numpy as np
import pytest
import shapely
from groundshift.core.results.outlines import smoothed
from groundshift.core.results.regions import PIXELS, find_regions
from helpers import write
from hypothesis import given
from hypothesis import strategies as st
from rasterio.features import rasterize


def noise(seed, blur):
    values = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(61, 83)), (0, 0), blur)
    return values > 0


def regions_of(mask, folder, block):
    for name in ("probability", "uncertainty", "kind"):
        write(folder / f"{name}.tif", np.uint8(mask) * (200 if name == "probability" else 0))
    batches = find_regions(folder, 125, lambda pixels, _: pixels > 0, lambda _: None, block)
    return [region for batch in batches for region in batch]


@given(st.integers(0, 999), st.floats(0.2, 4), st.integers(5, 90))
def test_regions_are_exact_and_whole_across_any_blocks(tmp_path_factory, seed, blur, block):
    mask = noise(seed, blur)
    regions = regions_of(mask, tmp_path_factory.mktemp("regions"), block)
    shapes = [region.shape for region in regions]
    assert len(regions) == cv2.connectedComponents(np.uint8(mask), connectivity=4)[0] - 1
    assert all(shape.is_valid and shape.geom_type == "Polygon" for shape in shapes)
    assert [shape.area for shape in shapes] == [region.sums[PIXELS] for region in regions]
    assert np.array_equal(rasterize(shapes, mask.shape) > 0, mask)


@given(st.integers(0, 999), st.floats(0.2, 4))
def test_smoothing_keeps_shapes_valid_and_areas_within_two_percent(tmp_path_factory, seed, blur):
    rough = np.array(
        [
            region.shape
            for region in regions_of(noise(seed, blur), tmp_path_factory.mktemp("smooth"), 99)
        ]
    )
    smooth = smoothed(rough)
    assert shapely.is_valid(smooth).all()
    assert shapely.area(smooth) == pytest.approx(shapely.area(rough), rel=0.02)


def test_stairs_become_lines_and_holes_stay(tmp_path):
    diamond = shapely.Point(40, 30).buffer(25, quad_segs=1).difference(shapely.box(34, 24, 46, 36))
    (region,) = regions_of(rasterize([diamond], (61, 83)) > 0, tmp_path, 32)
    (smooth,) = smoothed(np.array([region.shape]))
    assert len(smooth.exterior.coords) < 12
    assert len(smooth.interiors) == 1
