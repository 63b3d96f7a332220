"""One launch to loops."""
