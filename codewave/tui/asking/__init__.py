"""Questions that wait for the person: the widget, and approvals put as such questions."""
