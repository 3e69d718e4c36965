"""Learning from labels: which rows to label, the predictor, and how an embedding compares with raw features."""
