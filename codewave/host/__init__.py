"""A running workspace as other processes reach it: its socket, the registry, and their clients."""
