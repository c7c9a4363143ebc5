"""From pixels to outlines, in pixel coordinates."""

import cv2
import numpy as np
import shapely

from ..arrays import Array

AREA_TOLERANCE = 0.019
TOLERANCES = (0.75, 0.5, 0.3, 0.0)  # pixels, tried in turn


def outline(mask: Array, left: int, top: int) -> shapely.Polygon:
    """The exact edge of one region whose pixels join side to side, holes included."""
    # OpenCV traces pixel centres. At twice the size, those round to the true corners.
    doubled = cv2.resize(mask.view(np.uint8), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    contours, links = cv2.findContours(doubled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    rings = [(contour[:, 0] + 1) // 2 + (left, top) for contour in contours]
    shell = rings.pop(int(links[0, :, 3].argmin()))
    polygon = shapely.Polygon(shell, rings)
    if polygon.is_valid:
        return polygon
    # Where two pixels meet only at a corner, a ring touches itself.
    parts = shapely.get_parts(shapely.make_valid(polygon, method="structure", keep_collapsed=False))
    return max(parts, key=lambda part: part.area)


def through_midpoints(polygons: Array) -> Array:
    """Cuts every corner by half a pixel, which turns a staircase into a line."""
    rings, owners = shapely.get_rings(polygons, return_index=True)
    points, ring_of = shapely.get_coordinates(rings, return_index=True)
    is_edge = ring_of[:-1] == ring_of[1:]
    starts, ends = points[:-1][is_edge], points[1:][is_edge]
    half = np.sign(ends - starts) / 2
    cut = np.stack([starts + half, ends - half], 1).reshape(-1, 2)
    new_rings = shapely.linearrings(cut, indices=ring_of[:-1][is_edge].repeat(2))
    result: Array = shapely.polygons(new_rings, indices=owners)
    return result


def smoothed(polygons: Array) -> Array:
    """The smoothest valid form of each pixel outline whose area is within 2%."""
    result = shapely.simplify(polygons, 0, preserve_topology=False)
    areas = shapely.area(polygons)
    cut = through_midpoints(result)
    waiting = np.arange(len(polygons))
    for tolerance in TOLERANCES:
        tried = shapely.simplify(cut[waiting], tolerance, preserve_topology=False)
        good = np.abs(shapely.area(tried) / areas[waiting] - 1) <= AREA_TOLERANCE
        good &= shapely.get_type_id(tried) == shapely.GeometryType.POLYGON
        good &= shapely.is_valid(tried)
        result[waiting[good]] = tried[good]
        waiting = waiting[~good]
    smooth: Array = result
    return smooth
