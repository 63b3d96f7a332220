"""A record for each instruction set and dialect."""
