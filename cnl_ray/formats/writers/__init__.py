"""From sentences to the files of one format."""
