"""Tokens, offsets and tags."""
