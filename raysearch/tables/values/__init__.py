"""From a cell's text to its number or date."""
