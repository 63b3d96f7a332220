"""Compiles generated code, and calls it from Python."""
