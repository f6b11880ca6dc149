"""The Agent Client Protocol on stdio, for editors."""
