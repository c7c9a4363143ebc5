"""Telling the analyst's work from the engine's, and keeping the former in good order."""

import numpy as np
import shapely

from ..arrays import Array
from ..vectors import repaired, reprojected
from .attributes import FIELDS, LEARNING_FIELDS, SERIES_FIELDS, place_fields
from .run import Run
from .store import Row, Store, open_store, to_shapes

ANALYSTS_FIELDS = ("note", "reviewer", "reviewed")


def status_of(row: Row) -> str:
    """As typed into a table by any program."""
    return str(row["status"] or "unreviewed").strip().lower()


def is_reshaped(row: Row) -> bool:
    if row["geom"] is None or row["drawn"] is None or row["geom"] == row["drawn"]:
        return bool(row["geom"] != row["drawn"])
    return not shapely.equals_exact(*to_shapes([row["geom"], row["drawn"]]))


def own_fields(run: Run, store: Store) -> list[str]:
    """Columns that someone added to the layer."""
    ours = {*FIELDS, *SERIES_FIELDS, *LEARNING_FIELDS, *run.record.get("added_fields", {})}
    return [name for name in store.fields if name not in ours]


def is_touched(row: Row, added: list[str]) -> bool:
    """Whether anyone has judged, annotated, reshaped or drawn this polygon."""
    return (
        status_of(row) != "unreviewed"
        or any(row[name] not in (None, "") for name in (*ANALYSTS_FIELDS, *added))
        or row["kind"] != row["drawn_kind"]
        or row["drawn"] is None
        or is_reshaped(row)
    )


def has_area(shapes: Array) -> Array:
    return np.asarray(np.nan_to_num(shapely.area(repaired(shapes))) > 0)


def tidy(run: Run, store: Store) -> bool:
    """Gives drawn, split and reshaped polygons their own id and true area; says if any are."""
    taken = set()
    found = False
    for rows, shapes in store.batches():
        stale = []
        for index, row in enumerate(rows):
            if not row["id"] or row["id"] in taken:
                new = {"id": f"{run.record['id']}-d{row['fid']}", "origin": "drawn"}
                store.update([row], [new | {"date_from": run.dates[0], "date_to": run.dates[-1]}])
            taken.add(row["id"])
            if is_reshaped(row) and has_area(shapes[[index]])[0]:
                stale.append(index)
        store.update([rows[i] for i in stale], place_fields(repaired(shapes[stale]), run.grid))
        found |= bool(stale)
    return found


def carry_over(earlier: Run, run: Run, store: Store) -> None:
    """Starts a run with another's reviewed, edited and drawn polygons, ids and all."""
    with open_store(earlier.changes) as old:
        added = own_fields(earlier, old)
        store.add_fields({name: old.fields[name] for name in added})
        shared = [name for name in old.fields if name in store.fields]
        for rows, shapes in old.batches():
            kept = [i for i in np.flatnonzero(has_area(shapes)) if is_touched(rows[i], added)]
            drawn = to_shapes(rows[i]["drawn"] for i in kept)
            moved = (reprojected(s, earlier.grid.crs, run.grid.crs) for s in (shapes[kept], drawn))
            for index, shape, original in zip(kept, *moved, strict=True):
                row = {name: rows[index][name] for name in shared}
                store.insert([row], np.array([shape]), original and np.array([original]))
