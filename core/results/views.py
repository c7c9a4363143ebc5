"""Each date as the engine saw it, aligned and matched, as a virtual raster that copies no pixels."""

from html import escape
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
from rasterio.vrt import WarpedVRT

from ..imagery.bands import RGB
from ..imagery.radiometry import STANDARD_LEVEL
from ..imagery.scene import Date, Scene
from ..imagery.warp import fit_affine, locate

FOLDER = "views"
STANDARD_CONTRAST = 1.8  # the detectors' standard scale looks flat on a screen
NODES = 12


def band_xml(date: Date, band: int, colour: str, contrast: float) -> str:
    source, stretch = date.source, date.stretch
    raster, index = [(r, i) for r in source.used for i in r.indexes][source.order[band]]
    gain, offset = stretch.gains[band] * contrast, stretch.offsets[band] * contrast
    offset -= STANDARD_LEVEL * (contrast - 1)
    if not raster.is_bytes:
        offset += gain * raster.offsets[index - 1]
        gain *= raster.scales[index - 1]
    pick = f"<SourceBand>{index}</SourceBand>"
    if raster.palette is not None:
        pick = f"<SourceBand>1</SourceBand><ColorTableComponent>{index}</ColorTableComponent>"
    size = 'xOff="0" yOff="0" xSize="{0.width}" ySize="{0.height}"'.format
    return (
        f'<VRTRasterBand dataType="Byte"><ColorInterp>{colour}</ColorInterp><ComplexSource>'
        f'<SourceFilename relativeToVRT="0">{escape(raster.path)}</SourceFilename>{pick}'
        f"<SrcRect {size(raster.georef)}/><DstRect {size(source.georef)}/>"
        f"<ScaleOffset>{offset}</ScaleOffset><ScaleRatio>{gain}</ScaleRatio>"
        "</ComplexSource></VRTRasterBand>"
    )


def write_view(scene: Scene, date: Date, path: Path, contrast: float) -> None:
    grid, georef = scene.grid, date.source.georef
    sharpest = max(date.source.used, key=lambda raster: raster.georef.width)
    columns, rows = np.meshgrid(*(np.linspace(0, n, NODES) for n in (grid.width, grid.height)))
    pixels = locate(sharpest, grid, date.shift, columns, rows).reshape(-1, 2)
    ground = np.column_stack(grid.to_map(columns.ravel(), rows.ravel()))
    found = np.isfinite(pixels).all(1)
    pixels, ground = pixels[found], ground[found]
    matrix, error = fit_affine(pixels[:, 0], pixels[:, 1], ground - ground[0])
    is_straight = error < 0.25 * grid.step
    crs = escape(grid.crs or "")
    if is_straight:
        (a, b, c), (d, e, f) = matrix.round(11)
        place = f"<SRS>{crs}</SRS><GeoTransform>{c + ground[0, 0]}, {a}, {b}, "
        place += f"{f + ground[0, 1]}, {d}, {e}</GeoTransform>"
    else:
        point = '<GCP Pixel="{}" Line="{}" X="{}" Y="{}"/>'.format
        points = "".join(point(*p, *g) for p, g in zip(pixels, ground, strict=True))
        place = f'<GCPList Projection="{crs}">{points}</GCPList>'
    shown = [scene.bands.index(name) for name in RGB] if set(RGB) <= set(scene.bands) else None
    shown = shown or ([0, 1, 2] if len(scene.bands) >= 3 else [0, 0, 0])
    bands = "".join(band_xml(date, *pair, contrast) for pair in zip(shown, RGB, strict=True))  # type: ignore[call-arg]
    text = f'<VRTDataset rasterXSize="{georef.width}" rasterYSize="{georef.height}">'
    first = path if is_straight else path.with_name(f"unbent_{path.name}")
    first.write_text(f"{text}{place}{bands}</VRTDataset>", encoding="utf-8")
    if not is_straight:
        frame = {"transform": grid.transform, "width": grid.width, "height": grid.height}
        options = {"resampling": rasterio.enums.Resampling.bilinear, "SRC_METHOD": "GCP_TPS"}
        with rasterio.open(first) as unbent, WarpedVRT(unbent, **frame, **options) as bent:
            rasterio.shutil.copy(bent, path, driver="VRT")


def write_views(scene: Scene, folder: Path, is_photo: bool) -> None:
    (folder / FOLDER).mkdir(exist_ok=True)
    for number, date in enumerate(scene.dates, 1):
        path = folder / FOLDER / f"date_{number}.vrt"
        write_view(scene, date, path, 1.0 if is_photo else STANDARD_CONTRAST)
