"""The `tcga` study: its plan and its report."""
