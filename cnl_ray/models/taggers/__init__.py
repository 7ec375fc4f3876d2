"""The models that find entities: the tagger, the span classifier, and their vote."""
