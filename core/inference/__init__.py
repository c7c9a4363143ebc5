"""Streaming a pair through a detector, tile by tile."""
