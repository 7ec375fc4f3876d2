from cnl_ray.core.answers import Answer
from cnl_ray.core.sentence import Entity, Sentence


def asked(text, start, end, guess):
    return Answer(tuple(text.split()), start, end, guess)


def gold(text, *entities, **fields):
    return Sentence(text.split(), [Entity(*entity) for entity in entities], **fields)


TYPES = ["PER", "GPE", "ORG"]
GOLD = [
    gold("The mayor of Lima spoke .", (0, 4, "PER"), (3, 4, "GPE")),
    gold("We flew to Lima .", (3, 4, "GPE")),
    gold("She ate lima beans ."),
    gold("Lima is not labelled whole .", incomplete=True),
]
QUESTIONS = [
    asked("Ann left Lima , at last .", 2, 3, "ORG"),
    asked("Then the old mayor came home .", 2, 4, "PER"),
    asked("Nobody saw it .", 0, 1, None),
]
