"""Users' corpora, read from and written to the formats that they work with."""

from cnl_ray.formats.names import read_names
from cnl_ray.formats.plain_text import read_text
from cnl_ray.formats.problems import Problems
from cnl_ray.formats.reading import read
from cnl_ray.formats.registry import FORMATS
from cnl_ray.formats.writing import check_writable, default_name, write

__all__ = ["FORMATS", "Problems", "check_writable", "default_name", "read", "read_names", "read_text", "write"]
