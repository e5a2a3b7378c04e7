"""The course, the manual and the reference as a static site, from the saved notebooks."""
