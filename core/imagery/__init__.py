"""Two files in, one aligned pair with a validity mask out."""
