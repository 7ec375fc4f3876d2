"""Where files are and what holds their content: text, JSON, tables and Parquet. Knows nothing of entities."""
