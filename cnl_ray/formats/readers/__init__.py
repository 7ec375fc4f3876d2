"""From one file to its sentences and documents."""
