"""Runs the editions for Colab on Colab's versions of Python and its packages. See docs/colab.md."""
