from collections import Counter

import pytest

from cnl_ray.core.language import detect_language, has_stop_words, stop_words

ENGLISH = "The mayor of Lisbon said that she would open the bridge when it was ready , and they were glad of it ."
GERMAN = "Die Stadt hat eine neue Brücke , über die sich nicht nur der Bürgermeister und seine Frau gefreut haben ."


@pytest.mark.parametrize(
    ("text", "language"),
    [
        (ENGLISH, "en"),
        (GERMAN, "de"),
        ("Regeringen vil bygge en ny bro mellem øerne , men borgmesteren siger , at det bliver meget dyrt", "da"),
        ("Правительство построит новый мост через реку , но мэр города говорит , что это дорого", "ru"),
        (" ".join("听说北京大学今天开学了我们知道上海的图书馆很大"), "zh"),
        ("kinase IL-2 NFkB", None),
        ("", None),
    ],
)
def test_only_a_clear_language_is_named(text, language):
    assert detect_language(Counter(text.split())) == language


def test_stop_words_are_of_the_language():
    assert "und" in stop_words("de_DE", Counter()) - stop_words("en", Counter())
    assert has_stop_words("de_DE")


def test_a_language_without_a_list_uses_the_most_frequent_words():
    found = stop_words("xx", Counter({f"W{count}": count for count in range(1, 101)}))
    assert not has_stop_words("xx")
    assert found == {f"w{count}" for count in range(51, 101)}
