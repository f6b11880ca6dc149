"""Supervised tasks, their records and their logs."""
