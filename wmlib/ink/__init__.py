"""Handwritten maths."""
