"""Holds only the loader that MLflow models of format 1 name."""
