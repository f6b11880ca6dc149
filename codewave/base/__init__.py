"""Helpers that need only the standard library, so that a keeper can import them too."""
