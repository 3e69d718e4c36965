"""What the report of `cc18` says."""
