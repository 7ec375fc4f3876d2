from collections import Counter

import pytest

from cnl_ray.core.value import samples_for, value
from tests.core.sentences import sentence

TYPES = Counter({"PER": 100, "GPE": 25, "VEH": 1})
SEEN = {"the", "king", "of", "Rome", "left"}
TEXT = "the king of Rome left"
FLAT = sentence(TEXT, (0, 2, "PER"), (3, 4, "GPE"))


def worth(candidate, sources=(), doubt=0.0):
    return value(candidate, sources, doubt, TYPES, SEEN)


@pytest.mark.parametrize(
    "better",
    [
        sentence(TEXT, (0, 4, "PER"), (3, 4, "GPE")),
        sentence(TEXT, (0, 2, "VEH"), (3, 4, "GPE")),
        sentence("the king of Rome wept", *FLAT.entities),
        sentence("the king of Tyre left", *FLAT.entities),
    ],
    ids=["nested", "rare type", "unseen word", "unseen mention"],
)
def test_what_gold_lacks_is_worth_more(better):
    assert worth(better) > worth(FLAT)


def test_doubt_and_closeness_to_the_source_are_worth_less():
    assert worth(FLAT, doubt=0.1) < worth(FLAT)
    assert worth(FLAT, [FLAT.tokens]) < worth(FLAT, [FLAT.tokens[:3]]) < worth(FLAT)


@pytest.mark.parametrize(("kind", "boost", "samples"), [("PER", 3, 4), ("GPE", 3, 8), ("VEH", 3, 12), ("VEH", 1, 4)])
def test_rare_types_get_more_samples_up_to_the_boost(kind, boost, samples):
    assert samples_for(sentence(TEXT, (0, 2, "PER"), (3, 4, kind)), 4, TYPES, boost) == samples
