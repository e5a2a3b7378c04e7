"""The checker, the audit and the probes. They hold no lesson's content."""
