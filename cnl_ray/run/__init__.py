"""The run folder: its record, manifests, shards and claim, and the migration of older ones."""
