"""Ray Tune: the session, the Trainable and the Searcher."""
