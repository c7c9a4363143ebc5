"""What the evidence report says."""

from __future__ import annotations

from collections import Counter
from typing import Any

from ..i18n import tr, tr_message
from ..runs import OpenRun, area_text


def overview(run: OpenRun, statuses: Counter[str], accepted_m2: float) -> list[str]:
    return [
        tr("Run {}, from {} to {}", run.folder.name, run.dates[0], run.dates[-1]),
        tr("Accepted: {} changes, {}", statuses["accepted"], area_text(accepted_m2)),
        tr(
            "Rejected: {}. Unsure: {}. Unreviewed: {}.",
            statuses["rejected"],
            statuses["unsure"],
            statuses["unreviewed"],
        ),
        tr("Detected: {}", run.summary()),
    ]


def change(run: OpenRun, values: dict[str, Any]) -> list[str]:
    facts = {
        tr("Kind"): tr(values["kind"] or ""),
        tr("Area (m²)"): f"{values['area_m2'] or 0:,.1f}",
    }
    if values["lat"] is not None:
        facts[tr("Latitude, longitude")] = f"{values['lat']:.6f}, {values['lon']:.6f} (WGS 84)"
    if values["confidence"]:
        facts[tr("Confidence")] = f"{tr(values['confidence'])} ({values['prob_mean']:.2f})"
    else:
        facts[tr("Confidence")] = tr("drawn")
    if values.get("first_seen"):
        facts[tr("First seen")] = f"{values['first_seen']} ({tr(values['state'])})"
    if values.get("parcels"):
        pairs = zip(values["parcels"].split("; "), values["parcel_m2"].split("; "))
        facts[tr("Parcels")] = ", ".join(f"{parcel} ({area} m²)" for parcel, area in pairs)
    lines = [f"{label}: {value}" for label, value in facts.items()]
    for field, zone in run.record.get("zones", {}).items():
        inside = f"{tr('Inside {}', zone)}: {values[field] or 0:,.1f} m²"
        lines.append(inside if values[field] else tr("Outside {}", zone))
    for label, name in (
        (tr("Known case"), "known_id"),
        (tr("Reviewer"), "reviewer"),
        (tr("Reviewed on"), "reviewed"),
        (tr("Note"), "note"),
    ):
        if values.get(name):
            lines.append(f"{label}: {values[name]}")
    return lines


def provenance(run: OpenRun) -> list[str]:
    record, settings = run.record, run.record["settings"]
    lines = [
        tr(
            "Run {} was made on {} with Groundshift {} on {}.",
            record["id"],
            record["created"],
            record["versions"]["groundshift"],
            record["device"],
        ),
        "",
    ]
    for date, image in zip(run.dates, record["inputs"]):
        lines.append(f"{date}: {image['source']} ({image['pixel_size']:g} m)")
        lines += [f"    SHA-256 {entry['sha256']}" for entry in image["checksums"]]
        shift = image["shift"]
        if shift and shift["applied"]:
            lines.append(
                "    "
                + tr(
                    "Lay {} m east and {} m north of the last date, and was aligned.",
                    shift["east_m"],
                    shift["north_m"],
                )
            )
    lines += [
        "",
        f"{tr('Model')}: {record['model']['id']}",
        f"    SHA-256 {record['model']['sha256']}",
    ]
    lines += [
        f"    {data['name']}: {tr(data['terms'])}" for data in record["model"]["training_data"]
    ]
    lines += [
        "",
        f"{tr('Threshold')}: {settings['threshold']}",
        f"{tr('Minimum area')}: {settings['min_area']} m²",
        f"{tr('Quality')}: {settings['quality']}",
        f"{tr('Pixel size')}: {record['grid']['step'] * record['grid']['unit']:g} m, "
        f"{run.layer.crs().authid()}",
        f"{tr('Not observed')}: {record['summary']['masked_share']:.2%}",
        "",
    ]
    lines += [f"{name}: SHA-256 {checksum}" for name, checksum in record["rasters"].items()]
    return [*lines, "", *map(tr_message, record["warnings"])]
