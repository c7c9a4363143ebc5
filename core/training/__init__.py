"""Training, calibrating and scoring models."""
