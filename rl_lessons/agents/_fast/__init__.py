"""Compiled forms of the agents' parts, and CUDA graphs. Each gives what the plain form does."""
