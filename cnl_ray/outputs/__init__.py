"""What a job leaves for people: the report, the exports and the recogniser."""
