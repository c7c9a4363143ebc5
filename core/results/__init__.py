"""The run folder: rasters, polygons, attributes and exports."""
