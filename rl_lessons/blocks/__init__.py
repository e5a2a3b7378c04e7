"""The concepts that the lessons teach. Reach them as `rl_lessons.NAME`."""
