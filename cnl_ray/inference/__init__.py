"""A trained model on text, with neither torch nor Ray."""
