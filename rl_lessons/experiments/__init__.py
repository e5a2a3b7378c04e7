"""Around a run: checkpoints, run folders, intervals over seeds, and timing."""
