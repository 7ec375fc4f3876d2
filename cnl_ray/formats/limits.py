"""Sizes far above real use, beyond which a record is refused before it costs time or memory."""

MAX_RECORD_CHARACTERS = 16_000_000  # a line, a JSON record or a brat document
MAX_TOKENS = 100_000  # in a sentence
MAX_ENTITIES = 100_000  # in a record
MAX_DEPTH = 64  # entities over one token
MAX_LABEL_CHARACTERS = 200
MAX_PREAMBLE = 10  # lines of title and header above a table

TOO_LARGE = f"a record here is longer than the limit of {MAX_RECORD_CHARACTERS:,} characters."
