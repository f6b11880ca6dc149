"""Subagents and workflows, run as tasks."""
