"""The commands that people have run at fixed points of a conversation, as Claude Code runs them."""
