import pytest

from cnl_ray.core.errors import InputError
from tests.formats.corpus import export, quoted, read, save, sentence


@pytest.mark.parametrize(
    ("text", "entities", "lengths", "warnings"),
    [
        ("Mia I-PER\nTom B-PER\nin O\nGraz I-LOC\n", ["Graz", "Mia", "Tom"], [4], []),
        ("Mia U-PER\nNew B-LOC\nYork L-LOC\n", ["Mia", "NewYork"], [3], []),
        ("上 B-LOC\n海 M-LOC\n市 E-LOC\n大 O\n", ["上海市"], [4], []),
        ("Mia   B-PER\nin  O\nGraz   I-LOC\n", ["Graz", "Mia"], [3], ["stray_tag"]),
        ("Mia NNP B-NP B-PER\nleft VBD B-VP O\n", ["Mia"], [2], ["ignored_column"]),
        ("B-PER\tMia\nO\tleft\n", ["Mia"], [2], []),
        ("#mia\tB-PER\n#\tO\n\n# text = O Mia\n#\tO\nMia\tB-PER\n", ["#mia", "Mia"], [2, 2], []),
        ("Mia B-PER\n1,5 O\n", ["Mia"], [2], []),
        ("1\tO\n2\tO\n3\tB-NUM\n", ["3"], [3], []),
        ("1\tMia\tB-PER\n2\tleft\tO\n1\tTom\tB-PER\n", ["Mia", "Tom"], [2, 1], []),
        ("#\tsource\n1\tNew\tB-LOC\n\n2\tYork\tI-LOC\n\n1\tSo\tO\n", ["NewYork"], [2, 1], []),
        (",word,tag\n0,Mia,B-PER\n1,left,O\n2,,\n3,Tom,B-PER\n", ["Mia", "Tom"], [2, 1], []),
        ("Sentence #,Word,POS,Tag\nS1,Mia,NNP,B-per\n,left,VBD,O\nS2,So,RB,O\n", ["Mia"], [2, 1], []),
        ("1\tMia\tB-PER\n1\tleft\tO\n2\tSo\tO\n2\t.\tO\n", ["Mia"], [2, 2], []),
        ("Mia,B-PER\n,,O\nTom,B-PER\n", ["Mia", "Tom"], [3], []),
        ('1, Mia, B-PER\n1, ,, O\n1, ",", O\n2,So,O\n2, Tom, B-PER\n', ["Mia", "Tom"], [3, 2], []),
        ("Our corpus\t\nMia\tPER\nleft\tO\n", ["Mia"], [2], ["title_row"]),
        ("s1\tMia\tB-PER\ns1\tleft\tO\ns2\tSo\tO\ns2\t.\tO\n", ["Mia"], [2, 2], []),
        ("My corpus\n\nMia\tB-PER\n", ["Mia"], [1], ["title_row"]),
        ("Uni\tB-ORG\nGraz\tI-ORG\tB-LOC\n", ["Graz", "UniGraz"], [2], ["ragged_rows"]),
        ("Mia\tB-PER\nTom\tB-per\n", ["Mia", "Tom"], [2], ["label_spelling"]),
    ],
)
def test_layouts(text, entities, lengths, warnings, tmp_path):
    found, warned = read(save(tmp_path / "a.txt", text))
    assert [words for words, _ in quoted(found)] == entities
    assert [len(s.tokens) for s in found] == lengths
    assert list(warned) == warnings


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("So\tO\nMia\tPER\nTom\tB-PER\n", "a.txt:2: 'PER' in column 2 is not a tag"),
        ("So O\nNew York B-LOC\nis O\n", "a.txt:2: 'York' in column 2 is not a tag"),
        ("So\tO\nMia\nleft\tO\n", "a.txt:2: expected a token and its tags"),
        ("So\tO\n\tB-PER\n", "a.txt:2: the token in column 1 is empty"),
        ("O\tO\nB-ORG\tO\nI-ORG\tB-LOC\nO\tO\n", "found no labels in a known format"),
    ],
)
def test_faults(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(save(tmp_path / "a.txt", text))


def test_docstart_names_documents(tmp_path):
    found, _ = read(save(tmp_path / "a.conll", "-DOCSTART- O\n\nA O\nB O\n\nC O\nD O\n-DOCSTART- O\n\nE O\n"))
    assert [s.doc_id for s in found] == ["a-1", "a-1", "a-2"]


@pytest.mark.parametrize(
    ("format", "text"),
    [
        ("bio", "a\tB-X\tO\nb\tI-X\tB-Y\nc\tB-X\tO\n\nd\tO\tO\n\n"),
        ("iob1", "a\tI-X\tO\nb\tI-X\tI-Y\nc\tB-X\tO\n\nd\tO\tO\n\n"),
        ("bioes", "a\tB-X\tO\nb\tE-X\tS-Y\nc\tS-X\tO\n\nd\tO\tO\n\n"),
        ("three-line", "a b c\n0,2 X|1,2 Y|2,3 X\n\nd\n\n\n"),
    ],
)
def test_written_text(format, text, tmp_path):
    corpus = [sentence("a b c", (0, 2, "X"), (1, 2, "Y"), (2, 3, "X")), sentence("d")]
    assert export(corpus, tmp_path, format).read_text() == text


def test_three_lines_tell_tokens_from_entities_by_position(tmp_path):
    found, _ = read(save(tmp_path / "a.txt", "So\n\n\n1,200 people\n1,2 PER\n\nMia left\n\n0,1 PER\n\nEnd"))
    assert [len(s.tokens) for s in found] == [1, 2, 2, 1]
    assert quoted(found) == [("Mia", "PER"), ("people", "PER")]
