import pytest

from cnl_ray import InputError
from cnl_ray.config import DataSettings
from cnl_ray.inputs import survey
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
        survey(DataSettings(**given), 0)
    inputs = survey(DataSettings(**given, **{f"{role}_format": format}), 0)
    assert [sentence.tokens for sentence in (*inputs.text(), *inputs.names())] == [("São", "Paulo")]
