"""Finding the cluster that a run belongs on, and running a command on its head."""
