"""Everything that imports QGIS. Of the engine it knows only core.job."""
