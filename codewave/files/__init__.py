"""Text files as people really save them."""
