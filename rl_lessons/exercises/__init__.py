"""What a student writes, the known mistakes, and the checker."""
