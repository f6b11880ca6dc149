"""Our own engine: a loop around a model."""
