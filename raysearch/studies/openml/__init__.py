"""Fetching and caching OpenML's tables."""
