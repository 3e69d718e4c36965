"""What the labels buy through `suggest` and `train`, and what the default embedding adds, against extra trees."""
