"""Drawing one outline on the map: click its corners, then right-click or press Enter."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from qgis.core import Qgis, QgsGeometry, QgsPointXY, QgsVectorLayer
from qgis.gui import QgsMapCanvas, QgsMapTool, QgsRubberBand
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QColor

from .chips import OUTLINE


class OutlineTool(QgsMapTool):
    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__(canvas)
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.band: QgsRubberBand | None = None
        self.points: list[QgsPointXY] = []

    def begin(self, layer: QgsVectorLayer, then: Callable[[QgsGeometry], object]) -> None:
        """`then` gets the outline in the layer's CRS."""
        self.stop()
        self.target, self.then, self.points = layer, then, []
        self.previous_tool = self.canvas().mapTool()
        self.band = QgsRubberBand(self.canvas(), Qgis.GeometryType.Polygon)
        self.band.setStrokeColor(OUTLINE)
        self.band.setFillColor(QColor(255, 220, 0, 40))
        self.band.setWidth(2)
        self.canvas().setMapTool(self)
        self.canvas().setFocus()

    def stop(self) -> None:
        if self.canvas().mapTool() is self:
            self.canvas().unsetMapTool(self)
            if self.previous_tool:
                self.canvas().setMapTool(self.previous_tool)

    def deactivate(self) -> None:
        if self.band:
            self.canvas().scene().removeItem(self.band)
            self.band = None
        super().deactivate()

    def _finish(self) -> None:
        ring = [self.toLayerCoordinates(self.target, point) for point in self.points]
        self.stop()
        if len(ring) >= 3:
            self.then(QgsGeometry.fromPolygonXY([ring]))

    def _preview(self, *extra: QgsPointXY) -> None:
        if self.band:
            self.band.setToGeometry(QgsGeometry.fromPolygonXY([[*self.points, *extra]]))

    def canvasMoveEvent(self, event: Any) -> None:
        self._preview(event.mapPoint())

    def canvasReleaseEvent(self, event: Any) -> None:
        if event.button() == Qt.MouseButton.RightButton:
            self._finish()
        else:
            self.points.append(event.mapPoint())
            self._preview()

    def keyPressEvent(self, event: Any) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._finish()
        elif event.key() == Qt.Key.Key_Escape:
            self.stop()
        elif event.key() == Qt.Key.Key_Backspace:
            self.points = self.points[:-1]
            self._preview()
