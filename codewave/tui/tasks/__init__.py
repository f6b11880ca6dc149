"""The tasks dialog: the list, the detail and its log."""
