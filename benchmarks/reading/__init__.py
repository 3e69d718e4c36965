"""Which reading of the augmentation paper best reproduces its label-free results."""
