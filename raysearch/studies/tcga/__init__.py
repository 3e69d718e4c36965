"""What the report of `tcga` says."""
