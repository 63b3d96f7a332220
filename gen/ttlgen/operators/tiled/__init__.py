"""Operators with a `local_memory` or an `engine`, whose C works on tiles that TTL moves."""
