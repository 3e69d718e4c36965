"""The saved encoder: rank scaling, fusion, its files and the embedding loop."""
