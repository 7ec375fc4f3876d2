"""The model that finds entities, in each of its roles: the tagger, a voter, and model M of an evaluation."""
