"""What a model can call: one module for each family of tools."""
