"""False alarms on the NAIP sites that training held out: python benchmarks/transfer.py [MODEL]

The sites have no labels, so the worst are written as a picture.
"""

import sys

import cv2
import groundshift
import numpy as np
import rasterio
from common import DATA, WORK, fresh
from groundshift.core.training.datasets import is_held_out

HELD_OUT = 0.25  # as in the recipes
# Model-labelled from the pictures of both years: these gained structures, and are left out.
CHANGED = {"claremont_57", "palm_springs_54", "palm_springs_90", "palm_springs_91"}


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
    shares = flagged_shares(sys.argv[1] if sys.argv[1:] else "buildings")
    print(f"{len(shares)} sites: {np.mean(list(shares.values())):.3%} of the pixels flagged")
    print("Worst:", ", ".join(f"{site} {share:.2%}" for site, share in list(shares.items())[:8]))
