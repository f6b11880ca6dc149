"""The panes around the chat. Each is imported when it is first opened."""
