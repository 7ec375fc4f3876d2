"""The trainings and comparisons that tell whether the silver data helps."""
