"""Whether the silver data helps, and the recognisers that were trained to find out."""
