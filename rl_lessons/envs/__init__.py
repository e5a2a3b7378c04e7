"""Small worlds with exact answers, and ways to act in any environment."""
