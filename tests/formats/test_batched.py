"""Text that workers split gives what one process gives."""

import pickle
from itertools import chain

import pytest

from cnl_ray import InputError, formats
from cnl_ray.formats import batched


def elsewhere(function, items):
    return [pickle.loads(pickle.dumps(function(item))) for item in pickle.loads(pickle.dumps(list(items)))]


@pytest.fixture
def text(tmp_path, monkeypatch):
    monkeypatch.setattr(batched, "_BATCH_CHARACTERS", 30)
    lines = [b'{"text": "Ann left. Bob, who came late, stayed."}'] * 9
    lines[3], lines[5], lines[7] = b'{"text": " "}', b'{"tokens": [%s"a"]}' % (b'"a", ' * 100_000), b"{broken"
    (tmp_path / "text.jsonl").write_bytes(b"\n".join(lines))
    return str(tmp_path / "text.jsonl")


def test_the_same_sentences_and_the_same_problems(text):
    alone, shared = formats.Problems(skip_invalid=True), formats.Problems(skip_invalid=True)
    batches = list(formats.map_text(list, text, None, shared, elsewhere))
    assert len(batches) > 3
    assert list(chain(*batches)) == list(formats.read_text(text, problems=alone))
    assert shared.to_json() == alone.to_json()
    assert (shared.skipped, shared.warnings) == (2, {"empty_record": 1})


def test_the_first_fault_of_the_file_is_the_one_reported(text):
    with pytest.raises(InputError, match=r"text\.jsonl:6: a sentence of 100,001 tokens"):
        list(formats.map_text(list, text, None, formats.Problems(), elsewhere))
