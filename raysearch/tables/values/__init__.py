"""Parsing cells as numbers, dates and durations."""
