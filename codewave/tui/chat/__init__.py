"""The conversation: events become blocks, blocks become parts, and parts become lines when seen."""
