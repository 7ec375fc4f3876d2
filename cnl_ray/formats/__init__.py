"""Users' corpora, read from and written to the formats that they work with."""

from cnl_ray.formats.names import read_names
from cnl_ray.formats.problems import Problems
from cnl_ray.formats.reading import read, read_groups
from cnl_ray.formats.text.segmentation import sentence_starts
from cnl_ray.formats.unlabelled import read_text
from cnl_ray.formats.writing import FORMATS, check_writable, default_name, write

__all__ = [
    "FORMATS",
    "Problems",
    "check_writable",
    "default_name",
    "read",
    "read_groups",
    "read_names",
    "read_text",
    "sentence_starts",
    "write",
]
