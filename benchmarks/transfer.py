"""Finds and false alarms on NAIP sites that training never saw:

python benchmarks/transfer.py [MODEL]

The sites have no labels, so the worst are written as a picture.
"""

import sys

import cv2
import groundshift
import numpy as np
import rasterio
import shapely
from common import DATA, WORK, fresh
from groundshift.core.training.datasets import is_held_out
from pyogrio import raw

HELD_OUT = 0.25  # as in the recipes
# Model-labelled from the pictures of both years: these gained structures, and are left out.
CHANGED = {"claremont_57", "palm_springs_54", "palm_springs_90", "palm_springs_91"}
# Model-labelled too: the column and row of the middle of each building that is new since 2016.
NEW = {
    "claremont_51_2020": [(x, 125) for x in np.linspace(74, 253, 12)]
    + [(x, y) for x in (87, 161, 200) for y in np.linspace(190, 253, 5)]
    + [(239, y) for y in np.linspace(3, 84, 6)],
    "long_beach_38_2018": [(165, 77), (214, 23), (243, 63), (235, 104)],
}


def count_found(model: str, later: str) -> int:
    pair = [DATA / f"scenes/naip/{name}.tif" for name in (later[:-4] + "2016", later)]
    run = groundshift.detect(*pair, fresh("site"), model=model)
    with rasterio.open(pair[1]) as file:
        points = shapely.points([file.transform @ point for point in NEW[later]])
    return int(
        shapely.union_all(shapely.from_wkb(raw.read(run.changes, layer=0)[2]))
        .contains(points)
        .sum()
    )


def flagged_shares(model: str) -> dict[str, float]:
    shares, pictures = {}, {}
    stems = {path.stem for path in (DATA / "naip/2016").iterdir()} - CHANGED
    for site in sorted(f"{stem}.webp" for stem in stems if is_held_out(stem, HELD_OUT)):
        pair = [DATA / "naip" / year / site for year in ("2016", "2020")]
        run = groundshift.detect(*pair, fresh("site"), model=model, pixel_size=0.6)
        with rasterio.open(run.folder / "probability.tif") as file:
            found = (file.read(1, masked=True) >= 125).filled(False)
        shares[site] = float(found.mean())
        mask = cv2.resize(np.uint8(np.dstack([found] * 3)) * 255, (256, 256))
        pictures[site] = np.vstack([*(cv2.imread(str(path)) for path in pair), mask])
    worst = sorted(shares, key=shares.get, reverse=True)[:8]
    cv2.imwrite(str(WORK / "transfer.png"), np.hstack([pictures[site] for site in worst]))
    return dict(sorted(shares.items(), key=lambda item: -item[1]))


if __name__ == "__main__":
    model = sys.argv[1] if sys.argv[1:] else "buildings"
    for later, points in NEW.items():
        print(f"{later}: {count_found(model, later)} of {len(points)} new buildings")
    shares = flagged_shares(model)
    print(f"{len(shares)} sites: {np.mean(list(shares.values())):.3%} of the pixels flagged")
    print("Worst:", ", ".join(f"{site} {share:.2%}" for site, share in list(shares.items())[:8]))
