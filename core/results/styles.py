"""QGIS styles, stored with the data so that it looks right without the plugin."""

import shutil
from html import escape
from pathlib import Path

from .run import Run

STYLES = Path(__file__).parents[2] / "resources" / "styles"
# From viridis: ordered, and safe for colour-blind eyes.
EARLY, LATE = (253, 231, 37), (68, 1, 132)


def changes_style(is_series: bool) -> str:
    text = (STYLES / "changes.qml").read_text(encoding="utf-8")
    # The rules and time settings that only a series has stand between these marks.
    parts = text.split("<!--series-->")
    return "".join(parts if is_series else parts[::2])


def first_seen_style(dates: list[str | None]) -> str:
    entries = []
    for number, date in enumerate(dates[1:], 2):
        share = (number - 2) / (len(dates) - 2)
        colour = bytes(round(a + share * (b - a)) for a, b in zip(EARLY, LATE, strict=True))
        label = escape(date or "")
        entries.append(
            f'<paletteEntry value="{number}" color="#{colour.hex()}" alpha="255" label="{label}"/>'
        )
    text = (STYLES / "first_seen.qml").read_text(encoding="utf-8")
    return text.replace("<!--dates-->", "".join(entries))


def write_styles(run: Run) -> None:
    for name in ("probability", "uncertainty", "unseen", "alignment"):
        if any(run.folder.glob(f"{name}.*")):
            shutil.copyfile(STYLES / f"{name}.qml", run.folder / f"{name}.qml")
    if len(run.dates) > 2:
        (run.folder / "first_seen.qml").write_text(first_seen_style(run.dates), encoding="utf-8")
