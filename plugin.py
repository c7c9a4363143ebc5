"""What QGIS loads at start. The dock is built only when it is first opened."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qgis.core import QgsApplication
from qgis.gui import QgisInterface
from qgis.PyQt import sip
from qgis.PyQt.QtCore import Qt, QTimer
from qgis.PyQt.QtGui import QIcon
from qgis.PyQt.QtWidgets import QAction

from .ui.i18n import tr
from .ui.processing.provider import Provider
from .ui.settings import RESOURCES, recall, remember
from .ui.tasks import stop_all

if TYPE_CHECKING:
    from .ui.dock import Dock

MENU = "&Groundshift"


class Plugin:
    def __init__(self, iface: QgisInterface) -> None:
        self.iface = iface
        self.dock: Dock | None = None
        self.provider: Provider | None = None
        self.actions: list[QAction] = []

    def initProcessing(self) -> None:
        if not self.provider:
            self.provider = Provider()
            QgsApplication.processingRegistry().addProvider(self.provider)

    def initGui(self) -> None:
        self.initProcessing()
        window = self.iface.mainWindow()
        toggle = QAction(QIcon(str(RESOURCES / "icon.svg")), "Groundshift", window, checkable=True)
        toggle.setToolTip(tr("Groundshift: detect changes between two images"))
        toggle.triggered.connect(self.show_dock)
        manual = QAction(tr("Help"), window)
        manual.triggered.connect(self.show_help)
        self.actions = [toggle, manual]
        self.iface.addToolBarIcon(toggle)
        for action in self.actions:
            self.iface.addPluginToRasterMenu(MENU, action)
        if recall("dock_open", True):
            QTimer.singleShot(0, lambda: self.show_dock() if self.actions else None)

    def show_dock(self, visible: bool = True) -> None:
        if not self.dock:
            from .ui.dock import Dock

            self.dock = Dock(self.iface)
            self.iface.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, self.dock)
            self.dock.openedStateChanged.connect(self.actions[0].setChecked)
        self.dock.setUserVisible(visible)
        self.actions[0].setChecked(visible)

    def show_help(self) -> None:
        from .ui.help import show_help

        show_help(self.iface.mainWindow())

    def unload(self) -> None:
        if self.actions:
            remember("dock_open", self.actions[0].isChecked())
        if self.dock:
            self.dock.shut_down()
            self.iface.mainWindow().removeDockWidget(self.dock)
            sip.delete(self.dock)  # now, while its Python is still loaded
        stop_all()
        for action in self.actions:
            self.iface.removePluginRasterMenu(MENU, action)
            self.iface.removeToolBarIcon(action)
            action.deleteLater()
        if self.provider:
            QgsApplication.processingRegistry().removeProvider(self.provider)
        self.dock, self.provider, self.actions = None, None, []
