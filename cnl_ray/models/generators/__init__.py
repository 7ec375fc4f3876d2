"""The models that write sentences: the generator from templates, the writer from a passage."""
