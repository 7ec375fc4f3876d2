"""Users' corpora, read from and written to the formats that they work with."""

from cnl_ray.formats.batched import map_text as map_text
from cnl_ray.formats.extras import read_names as read_names
from cnl_ray.formats.extras import read_text as read_text
from cnl_ray.formats.problems import Problems as Problems
from cnl_ray.formats.reading import read as read
from cnl_ray.formats.text.segmentation import sentence_starts as sentence_starts
from cnl_ray.formats.writers.common import spaced as spaced
from cnl_ray.formats.writing import FORMATS as FORMATS
from cnl_ray.formats.writing import check_writable as check_writable
from cnl_ray.formats.writing import default_name as default_name
from cnl_ray.formats.writing import write as write
