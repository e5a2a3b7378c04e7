"""`rl-lessons class colab`: editions of the lessons that install the course and run on Colab."""
