"""The main job around the recipe: its checks before, and its outputs after."""
