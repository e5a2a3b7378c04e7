"""What `rl-lessons class` makes for a lecturer: slides, a site, assignments and grades."""
