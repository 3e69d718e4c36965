"""Search spaces, selection rules, and the dispatch of packs. Nothing here imports Ray."""
