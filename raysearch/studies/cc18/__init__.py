"""The `cc18` study: its plan and its report."""
