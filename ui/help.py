"""The manual, shown from the plugin's own copy so that it works offline."""

from __future__ import annotations

from qgis.PyQt.QtCore import Qt, QUrl
from qgis.PyQt.QtWidgets import QDialog, QTextBrowser, QWidget

from .i18n import tr
from .settings import ROOT
from .widgets import column


def show_help(parent: QWidget) -> QDialog:
    dialog = QDialog(parent, windowTitle=tr("Groundshift help"))
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    browser = QTextBrowser(openExternalLinks=True, searchPaths=[str(ROOT / "docs")])
    browser.setSource(QUrl.fromLocalFile(str(ROOT / "docs" / "guide.md")))
    dialog.setLayout(column(browser))
    dialog.resize(1000, 720)
    dialog.show()
    return dialog
