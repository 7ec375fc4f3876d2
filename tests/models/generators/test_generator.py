import random

import pytest

from cnl_ray.config import GenerationSettings
from cnl_ray.core.template import GAP, Word, draw_template, entity_words, fuse, to_sentence
from cnl_ray.models.generators.generator import Generator
from cnl_ray.models.generators.generator_task import GeneratorTask
from cnl_ray.models.generators.template_codec import Rejected
from cnl_ray.models.loading import CPU
from tests.models.corpus import GOLD, LABELS, UNKNOWN_WORDS, WORDS, sharpened

PLAIN = [draw_template(gold, range(0, len(gold.tokens), 3), 0.5, random.Random(0)) for gold in GOLD[:8]]
AWKWARD = [(GAP, Word(word, "B-PER"), GAP, Word(word), GAP) for word in UNKNOWN_WORDS]
TEMPLATES = [*PLAIN, fuse(*PLAIN[:2]), *AWKWARD]
SEEDS = range(len(TEMPLATES))


def save_babbler(model, folder, urge):
    """Writes random words; `urge` is added to the logits that end a gap."""
    task = GeneratorTask(str(model), LABELS, "en")
    sharpened(task.model).final_logits_bias[0, [task.codec.end, *task.codec.tags.values()]] = urge
    task.save(task.model.state_dict(), folder)
    return str(folder)


@pytest.fixture(scope="module", params=["bart", "mbart"])
def name(request, models, tmp_path_factory):
    return save_babbler(models / request.param, tmp_path_factory.mktemp("generator"), urge=7.0)


def load(name, **settings):
    return Generator(name, GenerationSettings(temperature=5.0, **settings), "en", WORDS, CPU)


def mentions(words):
    sentence = to_sentence(words)
    return [(sentence.words(entity), entity.type) for entity in sentence.entities]


@pytest.mark.parametrize("int8", [False, True])
def test_every_output_parses_and_holds_the_templates_entities(name, int8):
    generator = load(name, int8=int8)
    new_words = 0
    for template, ids in zip(TEMPLATES, generator.generate(TEMPLATES, SEEDS), strict=True):
        words = generator.codec.parse(ids, template, str.split)
        assert entity_words(words) == entity_words(template)
        assert mentions(words) == mentions([piece or Word("gap") for piece in template])
        new_words += len(words) - len(entity_words(words))
    assert new_words > len(TEMPLATES)


def test_a_sample_depends_on_its_seed_and_not_on_its_batch(name):
    generator = load(name, int8=False)
    together = generator.generate(TEMPLATES, SEEDS)
    assert generator.generate(TEMPLATES[::-3], SEEDS[::-3]) == together[::-3]
    assert generator.generate(TEMPLATES[:1], [0]) == together[:1]
    assert generator.generate(TEMPLATES[:4], range(100, 104)) != together[:4]


def test_whole_sentence_decoding_repeats_for_a_seed(name):
    generator = load(name, decode="sentence")
    first, again, other = (generator.generate(AWKWARD[:2], [seed, seed]) for seed in (0, 0, 1))
    assert first == again != other


def test_a_generator_that_never_stops_is_cut_off_within_the_models_length(models, tmp_path):
    generator = load(save_babbler(models / "bart", tmp_path, urge=-1e4), int8=False)
    template = (GAP, Word("the", "B-PER")) * 20
    assert generator.fits(template)
    assert not generator.fits(template * 4)
    [ids] = generator.generate([template], [0])
    assert len(ids) <= generator.model.config.max_position_embeddings
    with pytest.raises(Rejected, match="unfinished"):
        generator.codec.parse(ids, template, str.split)


def test_entities_that_the_template_keeps_apart_get_a_word_between_them(models, tmp_path):
    generator = load(save_babbler(models / "bart", tmp_path, urge=1e4), int8=False)
    first, second = Word("Ann", "B-PER"), Word("Bob", "B-PER")
    [ids] = generator.generate([(first, GAP, second)], [0])
    assert len(ids) == sum(map(len, generator.codec.blocks((first, GAP, second)))) + 2  # one subword, and the end
