"""The engine: everything that needs no Qt."""
