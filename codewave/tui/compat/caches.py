"""Textual's own caches, which outlive what they were filled for."""

from textual.css.scalar import Scalar
from textual.geometry import Region


def forget_geometry() -> None:
    """They are keyed by sizes and places, so each size of the terminal adds its own, up to megabytes."""
    for member in (*vars(Region).values(), *vars(Scalar).values()):
        if clear := getattr(member, "cache_clear", None):
            clear()
