import pytest
from transformers import AutoConfig

from cnl_ray.core.errors import InputError
from cnl_ray.core.markup import parse_template
from cnl_ray.core.template import GAP, Word, labelled_words
from cnl_ray.models.generators.generator_task import GeneratorTask
from cnl_ray.models.generators.template_codec import Rejected, TemplateCodec
from cnl_ray.models.loading import load_tokenizer
from tests.models.corpus import GOLD, LABELS

ANN, LEE = "<B-PER> Ann <B-PER>", "<I-PER> Lee <I-PER>"
TEMPLATE = parse_template(f"<mask> {ANN} {LEE} <mask>")


@pytest.fixture(scope="module", params=["bart", "mbart"])
def codec(request, models):
    return GeneratorTask(str(models / request.param), LABELS, "en").codec


def output(codec, text):
    markers = {f"<{label}>": i for label, i in codec.tags.items()} | {"<mask>": codec.mask, "</s>": codec.end}
    return [i for word in text.split() for i in ([markers[word]] if word in markers else codec.subwords.of_word(word))]


def test_a_training_target_parses_back_to_its_sentence(codec):
    for words in map(labelled_words, GOLD):
        assert tuple(codec.parse(codec.target(words)[len(codec.opening) :], words, str.split)) == words


def test_padding_after_the_end_is_ignored(codec):
    ids = [*output(codec, f"the {ANN} {LEE} left </s>"), codec.subwords.pad]
    assert tuple(codec.parse(ids, TEMPLATE, str.split)) == parse_template(f"the {ANN} {LEE} left")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (f"{ANN} {LEE} left", "unfinished"),
        (f"{ANN} <I-PER> Lee </s>", "malformed"),
        (f"{ANN} <I-PER> Lee <B-PER> </s>", "malformed"),
        (f"{ANN} </s>", "entities_changed"),
        (f"{LEE} {ANN} </s>", "entities_changed"),
        (f"{ANN} {LEE} met {ANN} </s>", "entities_changed"),
        (f"<B-PER> Lisbon <B-PER> {LEE} </s>", "entities_changed"),
        (f"<B-LOC> Ann <B-LOC> {LEE} </s>", "entities_changed"),
        (f"{ANN} and {LEE} </s>", "entities_changed"),
        (f"<mask> {ANN} {LEE} </s>", "leaked_marker"),
        (f"{ANN} {LEE} <B-NEW> </s>", "leaked_marker"),
    ],
)
def test_a_bad_output_is_rejected_with_its_reason(codec, text, reason):
    with pytest.raises(Rejected, match=f"^{reason}$"):
        codec.parse(output(codec, text), TEMPLATE, str.split)


def mbart_codec(models, language):
    tokenizer = load_tokenizer(str(models / "mbart"))
    return tokenizer, TemplateCodec(tokenizer, AutoConfig.from_pretrained(models / "mbart"), language)


@pytest.mark.parametrize(("language", "code"), [("de", "de_DE"), ("en", "en_XX"), ("zh_CN", "zh_CN")])
def test_mbart_opens_with_the_language_code(models, language, code):
    tokenizer, codec = mbart_codec(models, language)
    assert tokenizer.convert_ids_to_tokens(codec.opening) == ["</s>", code]
    assert tokenizer.convert_ids_to_tokens(codec.source((GAP,))) == [code, "<mask>", "</s>"]


def test_a_language_that_mbart_lacks_is_refused(models):
    with pytest.raises(InputError, match=r"'da' is not one of the generator's: .*de"):
        mbart_codec(models, "da")


def test_a_keyword_that_the_tokenizer_lacks_becomes_a_gap(models):
    _, codec = mbart_codec(models, "en")
    assert codec.source((GAP, Word("𠮷田"), GAP, Word("the"))) == codec.source((GAP, Word("the")))
