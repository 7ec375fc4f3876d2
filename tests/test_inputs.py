from itertools import chain

import pytest

from cnl_ray import InputError
from cnl_ray.config import DataSettings
from cnl_ray.inputs import survey, survey_text
from tests.formats.corpus import CORPUS, save


@pytest.mark.parametrize(
    ("role", "content", "format"),
    [
        ("unlabelled", "id,review\n1,São Paulo\n", "text=review"),
        ("names", '{"type": "LOC", "city": "São Paulo"}\n', "text=city"),
    ],
)
def test_text_and_names_have_their_own_format(role, content, format, tmp_path):
    gold = save(tmp_path / "gold.jsonl", [sentence.to_row() for sentence in CORPUS])
    given = {"train": gold, "dev": gold, role: save(tmp_path / "a.csv", content)}
    with pytest.raises(InputError, match=f"a.csv.*--{role}-format text="):
        survey_text(survey(DataSettings(**given), 0))
    inputs = survey(DataSettings(**given, **{f"{role}_format": format}), 0)
    assert [sentence.tokens for sentence in chain(*inputs.text(list), inputs.names())] == [("São", "Paulo")]


def test_more_types_than_the_limit_are_refused_by_name(tmp_path):
    records = [{"tokens": ["a"], "entities": [{"start": 0, "end": 1, "type": f"T{n}"}]} for n in range(1001)]
    within, beyond = save(tmp_path / "within.jsonl", records[:-1]), save(tmp_path / "beyond.jsonl", records)
    assert len(survey(DataSettings(train=within, dev=within), 0).profile.types) == 1000
    with pytest.raises(InputError, match=r"beyond\.jsonl: sentence train-1001 passes the limit of 1,000 entity types"):
        survey(DataSettings(train=beyond, dev=within), 0)
