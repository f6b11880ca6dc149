"""The socket through which other terminals and programs steer a running app."""
