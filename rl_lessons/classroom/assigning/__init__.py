"""From lessons and a roster to each student's notebooks."""
