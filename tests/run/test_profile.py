from cnl_ray.files import Location
from cnl_ray.run.profile import Profile
from tests.core.sentences import EMBASSY, sentence


def test_a_profile_counts_the_corpus_and_survives_saving(tmp_path):
    profile = Profile()
    for gold in (sentence("Ann left .", (0, 1, "PER")), EMBASSY):
        profile.add(gold)
    profile.save(Location.parse(tmp_path))
    loaded = Profile.load(Location.parse(tmp_path))
    assert loaded == profile
    assert (loaded.sources, loaded.nested, loaded.types["GPE"], loaded.words["Ann"]) == (2, 3, 2, 2)
    assert loaded.entity_labels == ["B-FAC", "B-PER", "I-FAC", "I-FAC+B-GPE"]
