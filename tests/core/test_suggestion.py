from cnl_ray.core.suggestion import worth_labelling
from tests.core.sentences import sentence


def test_doubt_comes_first_but_not_many_of_one_kind():
    ships = [(sentence(f"the schooner sank {'again ' * n}.", (0, 2, "VEH")), 0.9) for n in range(3)]
    other, sure = (sentence("the abbey burnt .", (0, 2, "FAC")), 0.5), (sentence("Ann left .", (0, 1, "PER")), 0.01)
    known = {"the", "sank", "again", "burnt", "left", "."}
    chosen = worth_labelling([sure, *ships, other], 9, known)
    assert chosen == [each for each, _ in (ships[0], other, *ships[1:], sure)]
    assert worth_labelling([sure, *ships, other], 2, known) == chosen[:2]
