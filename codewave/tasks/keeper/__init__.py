"""The process that holds a command outside the app. It imports only the standard library."""
