"""The one table of slash commands."""
