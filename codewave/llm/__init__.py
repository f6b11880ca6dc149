"""Model servers: one module for each wire."""
