"""The exercises, one module a topic: solutions, cases, hints and known mistakes."""
