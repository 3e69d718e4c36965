"""What the report of `stab` says."""
