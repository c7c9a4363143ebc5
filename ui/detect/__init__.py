"""The Detect tab, and turning QGIS layers into a job."""
