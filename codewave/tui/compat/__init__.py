"""All that leans on private names of Textual, which is why its version is pinned so narrowly."""
