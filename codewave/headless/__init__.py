"""Print mode."""
