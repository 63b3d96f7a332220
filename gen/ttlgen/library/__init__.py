"""The libraries that a spec can ask for: TTL and the tile iterator."""
