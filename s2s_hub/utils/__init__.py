"""Logging, formatting, files, limits and hardware."""
