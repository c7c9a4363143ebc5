"""The controls that choose and order the queue."""

from __future__ import annotations

from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QCheckBox, QGridLayout, QWidget

from ..i18n import tr
from ..runs import OpenRun
from ..widgets import choice, refill, row
from .queue import Filter


def status_names() -> dict[str, str]:
    return {
        "unreviewed": tr("Unreviewed"),
        "accepted": tr("Accepted"),
        "rejected": tr("Rejected"),
        "unsure": tr("Unsure"),
    }


class FilterControls(QWidget):
    changed = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        orders = {
            "area": tr("Largest first"),
            "confidence": tr("Surest first"),
            "uncertainty": tr("Most uncertain first"),
            "useful": tr("Most useful first"),
        }
        self.order = choice(
            orders, tr("Most useful first picks what teaches the model most, near misses too")
        )
        self.status = choice(status_names() | {"": tr("Any verdict")})
        self.kind, self.inside, self.outside = choice({}), choice({}), choice({})
        self.hide_known = QCheckBox(tr("Hide known cases"))
        self.reverted = QCheckBox(tr("Reverted changes"))
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        combos = [self.order, self.status, self.kind, self.inside, self.outside]
        for index, combo in enumerate(combos):
            grid.addWidget(combo, *divmod(index, 3))
        grid.addLayout(row(self.hide_known, self.reverted), 2, 0, 1, 3)
        for combo in combos:
            combo.currentIndexChanged.connect(self.changed)
        for box in (self.hide_known, self.reverted):
            box.toggled.connect(self.changed)

    def offer(self, run: OpenRun) -> None:
        fields = run.layer.fields()
        kinds = sorted(
            kind for kind in run.layer.uniqueValues(fields.indexOf("kind")) if isinstance(kind, str)
        )
        refill(self.kind, {"": tr("Any kind")} | {kind: tr(kind) for kind in kinds})
        zones = run.record.get("zones", {})
        refill(
            self.inside,
            {"": tr("Inside…")} | {field: tr("Inside {}", name) for field, name in zones.items()},
        )
        refill(
            self.outside,
            {"": tr("Outside…")} | {field: tr("Outside {}", name) for field, name in zones.items()},
        )
        self.inside.setVisible(bool(zones))
        self.outside.setVisible(bool(zones))
        self.hide_known.setVisible("known_id" in fields.names())
        self.reverted.setVisible(run.is_series)

    def value(self) -> Filter:
        status, kind, inside, outside = (
            c.currentData() for c in (self.status, self.kind, self.inside, self.outside)
        )
        return Filter(
            status,
            kind,
            inside,
            outside,
            self.hide_known.isChecked(),
            self.reverted.isChecked(),
            self.order.currentData(),
        )
