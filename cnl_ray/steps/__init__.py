"""A file for each step: its settings, the models it needs, and its work. Models are imported on the worker."""
