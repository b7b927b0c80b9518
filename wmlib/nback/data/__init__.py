"""Stimuli, their cached features, and trials."""
