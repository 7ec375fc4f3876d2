"""Runs a graph of steps on a Ray cluster. It knows no step, and nothing of entities."""
