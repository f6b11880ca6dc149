"""Workspaces and conversations: everything that all front ends do alike."""
