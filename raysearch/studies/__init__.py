"""The papers' experiments, in which labels judge the searchers' picks afterwards."""
