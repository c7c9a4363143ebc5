"""Setting up the engine's own environment."""
