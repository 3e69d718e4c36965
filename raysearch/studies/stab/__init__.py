"""The `stab` study: its plan and its report."""
