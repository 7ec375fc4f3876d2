import pytest
import torch

from cnl_ray.config import RecogniserSettings, TrainingSettings
from cnl_ray.core.sentence import Sentence
from cnl_ray.models.loading import CPU
from cnl_ray.models.taggers import promptner
from cnl_ray.models.taggers.promptner import PromptNer
from cnl_ray.models.taggers.recogniser import recogniser_course
from cnl_ray.models.taggers.stored import load_folder
from cnl_ray.models.training.learner import Learner
from tests.core.sentences import sentence

GOLD = [
    sentence("The mayor of Lima left", (0, 4, "PER"), (3, 4, "GPE")),
    sentence("the bridge opened", (0, 2, "FAC"), (0, 2, "LOC")),
    sentence("nothing happened"),
]


@pytest.fixture
def course(models, monkeypatch):
    for name, value in {"_PROMPTS": 8, "_TARGETS": 6, "_LAYERS": 2, "_INNER": 64, "_DROPOUT": 0.0}.items():
        monkeypatch.setattr(promptner, name, value)
    monkeypatch.setattr(PromptNer, "fastest_head", 5e-3)
    settings = RecogniserSettings(model="-", learning_rate=5e-3, steps=120, batch_size=4)
    return recogniser_course(str(models / "still_roberta"), settings, GOLD, [], 0, PromptNer)


def learner_of(course):
    return Learner(course.task, course.settings, TrainingSettings(precision="fp32"), CPU)


def test_it_learns_nested_and_shared_spans_and_loads_again(course, tmp_path):
    learner, batches = learner_of(course), course.batches(0)
    for index, batch in enumerate(batches):
        learner.step(batch, (index + 0.5) / len(batches), 0)
    course.task.save(learner.weights(), tmp_path)
    plain = [Sentence(each.tokens, (), each.id, each.doc_id) for each in GOLD]
    assert course.task.predict(plain, CPU) == load_folder(str(tmp_path), CPU).predict(plain, CPU) == GOLD


def test_the_encoder_waits_while_the_head_begins(course):
    learner, before = learner_of(course), course.task.model.encoder.encoder.layer[0].output.dense.weight
    kept = before.clone()
    learner.step(course.batches(0)[0], 0.05, 0)
    assert torch.equal(before, kept)
    learner.step(course.batches(0)[0], 0.15, 0)
    assert not torch.equal(before, kept)


def test_the_sentence_sees_neither_the_prompts_nor_its_padding(course):
    task, seen = course.task, []
    task.model.eval().encoder.register_forward_hook(lambda *call: seen.append(call[-1].last_hidden_state))
    long, short = (task.examples(each)[0] for each in GOLD[:2])
    together, alone = (task._outputs(task.model, batch, CPU) for batch in ([short, long], [short]))
    plain = task.model.encoder(torch.tensor([short.ids])).last_hidden_state
    torch.testing.assert_close(seen[0][:1, 16 : 16 + len(short.ids)], plain)
    torch.testing.assert_close([together[0][:1], together[1][:1, :, :3]], list(alone), atol=1e-5, rtol=0)


def test_an_untrained_head_tells_words_apart_and_takes_few_for_bounds():
    torch.manual_seed(0)
    head = promptner.PromptHead(64, 3).eval()
    _, bounds = head(torch.randn(1, 100, 64), torch.randn(1, 20, 64), torch.ones(1, 20, dtype=torch.bool))
    assert bounds.std(2).mean() > 0.2
    assert bounds.sigmoid().mean() < 0.15
