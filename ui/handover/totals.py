"""Counts and hectares by zone and kind, and their chart."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, NamedTuple

from qgis.core import QgsFeatureRequest
from qgis.PyQt.QtCore import QRectF, Qt
from qgis.PyQt.QtGui import QColor, QPainter
from qgis.PyQt.QtWidgets import QWidget

from ..i18n import tr
from ..runs import OpenRun

# Rejected changes, and what the engine set apart, count only once somebody accepts them.
STANDING = "status IS NOT 'rejected' AND (origin IS NOT 'near miss' OR status IS NOT 'unreviewed')"
NOT_REVERTED = " AND (state IS NOT 'reverted' OR status IS NOT 'unreviewed')"
ACCEPTED = "lower(trim(status)) = 'accepted'"


class Total(NamedTuple):
    zone: str
    kind: str
    changes: int
    hectares: float


def totals(run: OpenRun, accepted_only: bool) -> list[Total]:
    zones = {"area_m2": tr("Whole area")} | run.record.get("zones", {})
    condition = ACCEPTED if accepted_only else STANDING + NOT_REVERTED * run.is_series
    request = (
        QgsFeatureRequest()
        .setFilterExpression(condition)
        .setFlags(QgsFeatureRequest.Flag.NoGeometry)
    )
    request.setSubsetOfAttributes(["kind", *zones], run.layer.fields())
    areas: dict[str, dict[str, list[float]]] = {field: defaultdict(list) for field in zones}
    for feature in run.layer.getFeatures(request):
        for field, by_kind in areas.items():
            if feature[field]:
                by_kind[feature["kind"] or "other"].append(feature[field])
    return [
        Total(zones[field], tr(kind), len(values), sum(values) / 1e4)
        for field, by_kind in areas.items()
        for kind, values in sorted(by_kind.items(), key=lambda item: -sum(item[1]))
    ]


def paint_chart(
    painter: QPainter, area: QRectF, rows: list[Total], line: float, ink: QColor
) -> None:
    """A heading for each zone, and under it a bar for each kind."""
    most = max([row.hectares for row in rows] + [1e-9])
    top, zone = area.top(), None
    middle = int(Qt.AlignmentFlag.AlignVCenter)
    font = painter.font()
    painter.setPen(ink)
    for row in rows:
        if row.zone != zone:
            zone = row.zone
            font.setBold(True)
            painter.setFont(font)
            painter.drawText(QRectF(area.left(), top, area.width(), line), middle, zone)
            font.setBold(False)
            painter.setFont(font)
            top += line
        third = area.width() / 3
        bar = QRectF(
            area.left() + third,
            top + 0.2 * line,
            max(0.8 * third * row.hectares / most, line / 10),
            0.6 * line,
        )
        painter.fillRect(bar, QColor(230, 110, 30))
        painter.drawText(QRectF(area.left(), top, third, line), middle, row.kind)
        figures = f"{row.changes:,} · {row.hectares:,.2f} ha"
        painter.drawText(
            QRectF(area.left(), top, area.width(), line),
            middle | int(Qt.AlignmentFlag.AlignRight),
            figures,
        )
        top += line


def chart_lines(rows: list[Total]) -> int:
    return len(rows) + len({row.zone for row in rows})


class Chart(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.rows: list[Total] = []

    def show_totals(self, rows: list[Total]) -> None:
        self.rows = rows
        self.setFixedHeight(chart_lines(rows) * (self.fontMetrics().height() + 4))
        self.update()

    def paintEvent(self, event: Any) -> None:
        line = self.fontMetrics().height() + 4
        paint_chart(
            QPainter(self), QRectF(self.rect()), self.rows, line, self.palette().text().color()
        )
