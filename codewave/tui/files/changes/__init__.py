"""What the agent changed."""
