"""Detectors and the runtimes that run them. Nothing here knows of imagery files or QGIS."""
