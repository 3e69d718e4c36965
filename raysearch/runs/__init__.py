"""The run folder: manifest, journal, weights and selection."""
