import random
from collections import Counter

import pytest

from cnl_ray.report.sketches import Sample, Seen


def test_the_first_of_a_sample_is_any_item_equally_often():
    rng, firsts = random.Random(0), Counter()
    for _ in range(2000):
        sample = Sample(3, rng)
        for item in range(10):
            sample.add(item)
        assert len(set(sample.items())) == 3
        firsts[sample.items()[0]] += 1
    assert [firsts[item] for item in range(10)] == pytest.approx([200] * 10, abs=50)


def test_seen_is_exact_up_to_its_capacity():
    seen = Seen(capacity=2)
    seen.add(["a", "b", "a"])
    assert (seen.exact, seen.distinct(), seen.count_absent(["a", "c", "c"])) == (True, 2, 2)


@pytest.mark.parametrize("word", ["w{}", "the\x1f{}", "词{}"])
def test_seen_corrects_for_collisions_in_a_crowded_bitmap(word):
    seen = Seen(capacity=100, bits=65_521)
    added = [word.format(i) for i in range(50_000)]
    for start in range(0, len(added), 50):
        seen.add(added[start : start + 50])
    assert not seen.exact
    assert seen.count_absent(added) == 0
    assert seen.distinct() == pytest.approx(50_000, rel=0.03)
    assert seen.count_absent(word.format(i) for i in range(50_000, 70_000)) == pytest.approx(20_000, rel=0.03)


@pytest.mark.parametrize("sizes", [(5, 5), (5, 500), (500, 5), (500, 500), (60, 60)])
def test_merged_sets_count_like_one(sizes):
    first, second, whole = (Seen(capacity=100, bits=10_007) for _ in range(3))
    for seen, keys in ((first, range(sizes[0])), (second, range(-sizes[1], 3))):
        seen.add(map(str, keys))
        whole.add(map(str, keys))
    first.merge(second)
    assert first.distinct() == whole.distinct()
