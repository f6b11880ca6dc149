"""The prompt box and what surrounds it."""
