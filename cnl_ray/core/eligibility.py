"""Which gold sentences augmentation leaves out, and why."""

from cnl_ray.core.sentence import Sentence

MAX_DEPTH = 3  # the paper's
DEFAULT_JOB_DEPTH = 8
MAX_WORDS = 128
MAX_TYPES = 1000  # each is a class of every span, and with its nestings some tags
DEV_SHARE = 0.1  # of the usable sentences, held out where no dev set is given
MOST_DEV_SENTENCES = 2000


def left_out_reason(sentence: Sentence, max_depth: int = MAX_DEPTH, max_words: int = MAX_WORDS) -> str | None:
    """Why a sentence cannot be a source of silver data, or None where it can."""
    if sentence.incomplete:
        return "incomplete_labels"
    if len(sentence.tokens) > max_words:
        return "too_long"
    if sentence.crosses:
        return "crossing_spans"
    if len(sentence.entities) > max_depth and sentence.depth > max_depth:
        return "too_deep"
    return None if sentence.entities else "no_entities"
