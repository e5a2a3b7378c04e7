"""What `rl-lessons bench` and the lessons' throughput cells time."""
