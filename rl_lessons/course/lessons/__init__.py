"""One folder a lesson. course.toml puts them in order."""
