"""Why a sentence was dropped, in words."""

from collections.abc import Iterable

# In the order in which the filters run.
REJECTED = {
    "error": "Processing this row raised an error.",
    "too_long": "The template or the sentence is longer than a model can read.",
    "no_answer": "The writer's endpoint gave no sentence for it.",
    "filtered": "The endpoint's content filter withheld the answer.",
    "unfinished": "The model reached its length limit before it ended the sentence, or wrote nothing.",
    "malformed": "The generator's label tags do not parse.",
    "entities_changed": "An entity of the template was lost, added or altered.",
    "leaked_marker": "A mask, a tag or a broken character is left in the text.",
    "wrong_language": "It is English, and the corpus is not.",
    "loop": "The model repeated a word or a phrase.",
    "unbalanced": "Its brackets or quotes do not pair up.",
    "tagger_disagrees": "The tagger trained on gold reads other labels in it.",
    "no_entities": "The tagger finds no entity in it.",
    "too_deep": "Its entities nest deeper than the set limit.",
    "uncertain_labels": "The tagger and its voters are not sure enough of its labels.",
    "copy_of_corpus": "It copies a sentence of the train, dev or test data.",
    "near_copy": "It is a dev or test sentence with a few words changed.",
    "duplicate": "Another candidate has the same text.",
    "low_fluency": "It passed every check, but its fluency (PLL) is under the cut.",
    "low_value": "It passed every check, but others have more to teach.",
}
LEFT_OUT = {
    "no_entities": "It has no entity to build a template on.",
    "too_long": "It has more words than the models are set to read.",
    "too_deep": "Its entities nest deeper than the set limit.",
    "crossing_spans": "Two entities overlap with neither inside the other.",
    "incomplete_labels": "The file labels something in it that spans cannot hold.",
}


def in_filter_order(reasons: Iterable[str]) -> list[str]:
    """Unknown reasons come last, by name."""
    present = set(reasons)
    return [reason for reason in REJECTED if reason in present] + sorted(present - REJECTED.keys())
