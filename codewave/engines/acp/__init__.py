"""Runs another program as the agent, over ACP. The SDK is loaded with `link`, on first use."""
