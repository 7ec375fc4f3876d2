import json

import pytest

from cnl_ray import InputError, formats
from tests.core.sentences import sentence


def read(path, content, problems=None):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    names = formats.read_names(str(path), ["GPE", "ORG"], str.split, problems or formats.Problems())
    return [(name.tokens, name.entities) for name in names]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_each_line_is_one_mention(tmp_path, encoding):
    content = "GPE\tSão Tomé\r\n\r\nORG\t <b>Acme</b> \t\r\n".encode(encoding)
    assert read(tmp_path / "names.tsv", content) == [
        (("São", "Tomé"), ((0, 2, "GPE"),)),
        (("<b>Acme</b>",), ((0, 1, "ORG"),)),
    ]


def test_records_bring_their_nesting(tmp_path):
    bank = sentence("Bank of China", (0, 3, "ORG"), (2, 3, "GPE"))
    assert read(tmp_path / "names.jsonl", json.dumps(bank.to_row())) == [(bank.tokens, bank.entities)]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("GPE Paris", "expected a type, a tab"),
        ("GPE\t", "expected"),
        ("GPE\ta\tb", "expected"),
        ("Paris\tGPE", "no type 'Paris', only GPE, ORG"),
    ],
)
def test_a_bad_line_is_named_or_counted(tmp_path, line, cause):
    with pytest.raises(InputError, match=rf"names.tsv:2: .*{cause}"):
        read(tmp_path / "names.tsv", f"GPE\tLima\n{line}\n")
    problems = formats.Problems(skip_invalid=True)
    assert (len(read(tmp_path / "names.tsv", f"GPE\tLima\n{line}\n", problems)), problems.skipped) == (1, 1)


def test_an_empty_list_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"names\.tsv: holds no"):
        read(tmp_path / "names.tsv", "\n")


@pytest.mark.parametrize(
    "content",
    [
        'ORG,"Kask, Tamm"\nGPE,Lima\n',
        "ORG;Kask, Tamm;\n;;\nGPE;Lima;\n",
        'ORG\t"Kask, Tamm"\nGPE\tLima\n',
        'Name,Source,Label\n"Kask, Tamm",web,ORG\nLima,atlas,GPE\n',
        '{"type": "ORG", "name": "Kask, Tamm"}\n{"label": "GPE", "pattern": "Lima"}\n',
        '[["ORG", "Kask, Tamm"], ["GPE", "Lima"]]',
    ],
)
def test_sheets_and_records(tmp_path, content):
    assert read(tmp_path / "names", content) == [(("Kask,", "Tamm"), ((0, 2, "ORG"),)), (("Lima",), ((0, 1, "GPE"),))]


def test_quotation_marks_that_no_spreadsheet_wrote_are_part_of_the_name(tmp_path):
    found = read(tmp_path / "names.tsv", 'ORG\t"Blue" Mill\nORG\t"Red\nGPE\tLima\n')
    assert [tokens for tokens, _ in found] == [('"Blue"', "Mill"), ('"Red',), ("Lima",)]
