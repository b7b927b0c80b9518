"""A drawing pad for Jupyter."""
