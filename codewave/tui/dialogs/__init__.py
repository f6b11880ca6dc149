"""The dialogs that open over the conversation."""
