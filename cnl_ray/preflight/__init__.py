"""From what the user gave to whole settings and a plan, decided before anything is written."""
