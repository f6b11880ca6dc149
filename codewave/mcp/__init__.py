"""Tools from MCP servers. Only `connection` imports the SDK, and it is loaded on first use."""
