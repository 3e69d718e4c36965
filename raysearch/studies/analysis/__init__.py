"""The statistics, figures and sentences that the studies' reports share."""
