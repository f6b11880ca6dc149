"""MCP servers. The SDK is slow to import, so it loads with `connection`, on first use."""
