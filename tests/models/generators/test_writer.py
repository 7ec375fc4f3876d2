import pytest
import torch
from transformers import AutoModelForCausalLM

from cnl_ray.config import WriterSettings
from cnl_ray.models.generators.writer import Writer
from cnl_ray.models.loading import CPU, in_float32
from tests.tiny import build_instructed, example

PASSAGES = [sentence.tokens[:length] for sentence, length in zip(example("train"), (9, 2, 6), strict=False)]


@pytest.fixture(autouse=True)
def exact():
    """In bf16, rounding breaks ties by the batch."""
    with in_float32():
        yield


def writer(name, end_of=lambda text: text.find(".") + 1, **changes):
    return Writer(name, WriterSettings(model=name, **changes), end_of, CPU)


@torch.no_grad()
def test_greedy_writing_in_a_batch_equals_the_models_own(writer_model):
    greedy, model = writer(writer_model, top_k=1), AutoModelForCausalLM.from_pretrained(writer_model)
    for passage, written in zip(PASSAGES * 2, greedy.write(PASSAGES * 2, range(6)), strict=True):
        ids = greedy.subwords.encode_prose(passage).ids[:-1]
        own = model.generate(torch.tensor([ids]), do_sample=False, max_new_tokens=96)[0, len(ids) :]
        assert written.text
        assert greedy.subwords.text(own.tolist()).startswith(written.text)


def test_a_sample_depends_on_its_seed_and_not_on_its_batch(writer_model):
    sampler, passages = writer(writer_model), PASSAGES * 3
    together = sampler.write(passages, range(9))
    assert together == [sampler.write([passage], [seed])[0] for seed, passage in enumerate(passages)]
    assert len(set(together)) > 2 * len(PASSAGES)  # a tiny model may say a short sentence twice


def test_looking_for_ends_less_often_gives_the_same_sentences(writer_model):
    often, seldom = writer(writer_model), writer(writer_model)
    seldom.steps_a_look = 8
    assert seldom.write(PASSAGES * 4, range(12)) == often.write(PASSAGES * 4, range(12))


@pytest.mark.parametrize("passage", [PASSAGES[0], ["word"] * 5000])
def test_a_sentence_that_never_ends_is_unfinished(writer_model, passage):
    (written,) = writer(writer_model, end_of=lambda _: None).write([passage], [0])
    assert not written.finished


def test_an_instruction_model_gets_its_request_as_text_in_its_own_frame(writer_model, tmp_path):
    def writer_of(folder):
        return Writer(str(folder), WriterSettings(model="-", prompt="auto"), lambda text: len(text) // 20 * 20, CPU)

    writer, prompts = writer_of(build_instructed(writer_model, tmp_path / "chat")), []
    first_logits = writer.first_logits
    writer.first_logits = lambda ids: prompts.extend(ids) or first_logits(ids)
    assert writer.is_instructed and not writer_of(writer_model).is_instructed
    assert writer.answer(["Write </s> on"], [0])[0].text
    assert writer.subwords.text(prompts[0]) == "<s>user: Write </s> on</s><s>assistant: 1."
    assert sum(map(writer.subwords.special.__contains__, prompts[0])) == 3


def test_thoughts_that_a_template_opens_are_closed_before_the_answer(writer_model, tmp_path):
    template = build_instructed(writer_model, tmp_path / "chat") / "chat_template.jinja"
    template.write_text(template.read_text().replace("<s>assistant: ", "<s>assistant: <think>"))
    thinker = writer(str(template.parent), prompt="auto")
    assert thinker.subwords.text(thinker.chat[1]).endswith("<think>\n</think>\n\n1.")
