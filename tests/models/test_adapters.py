import copy

import pytest
import torch
from transformers import AutoModel

from cnl_ray.config import RecogniserSettings, TrainingSettings, resolve
from cnl_ray.core.errors import JobError
from cnl_ray.core.questions import Lesson
from cnl_ray.core.sentence import Entity, Sentence
from cnl_ray.files import Location
from cnl_ray.models import adapters
from cnl_ray.models.linears import int8_is_available
from cnl_ray.models.loading import CPU
from cnl_ray.models.recognisers.committee import Committee
from cnl_ray.models.recognisers.courses import further_course, recogniser_course
from cnl_ray.models.recognisers.recogniser import Recogniser
from cnl_ray.models.training.learner import Learner
from cnl_ray.models.training.loop import fit_alone

ON_X86 = pytest.mark.skipif(not int8_is_available(), reason="this torch has no x86 kernels")
FLOAT32 = TrainingSettings(precision="fp32")
GOLD = [
    Sentence(("The", "mayor", "of", "Lima", "left", "."), (Entity(0, 4, "PER"), Entity(3, 4, "GPE"))),
    Sentence(("We", "saw", "the", "harbour", "."), (Entity(2, 4, "FAC"),)),
]


def settings(models, steps):
    rates = {"learning_rate": 1.0, "adapter_learning_rate": 3e-3, "head_learning_rate": 1e-2}
    return RecogniserSettings(model=str(models / "roberta"), adapter_rank=4, steps=steps, batch_size=2, **rates)


@pytest.fixture(scope="module")
def trained(models, tmp_path_factory):
    folder, own = tmp_path_factory.mktemp("adapted"), settings(models, 200)
    course = recogniser_course(own.model, own, GOLD, [], 0)
    fit_alone(course, FLOAT32, Location.parse(folder / "scratch"), Location.parse(folder / "model"))
    return course.task, folder / "model"


@pytest.mark.parametrize("packs", [False, pytest.param(True, marks=ON_X86)])
def test_both_passes_give_autograds_values(packs, monkeypatch):
    monkeypatch.setattr("cnl_ray.models.linears.packing_pays", lambda: packs)
    torch.manual_seed(0)
    layer = adapters.AdaptedLinear(torch.nn.Linear(16, 24).requires_grad_(False), 4)
    torch.nn.init.normal_(layer.lora_B.weight)
    inputs, outwards = torch.randn(3, 5, 16, requires_grad=True), torch.randn(3, 5, 24)
    plain = torch.nn.functional.linear(inputs, layer.weight, layer.bias) + layer.lora_B(layer.lora_A(inputs))
    learning = [inputs, layer.lora_A.weight, layer.lora_B.weight]
    torch.testing.assert_close(layer(inputs), plain)
    torch.testing.assert_close(*(torch.autograd.grad(out, learning, outwards) for out in (layer(inputs), plain)))


@pytest.fixture
def learner_without_bf16(models, monkeypatch):
    def learner(precision):
        own = settings(models, 1)
        task = recogniser_course(own.model, own, GOLD, [], 0).task
        return Learner(task, own, TrainingSettings(precision=precision), CPU), list(map(task.example, GOLD))

    monkeypatch.setattr("cnl_ray.models.loading.fastest_dtype", lambda _: torch.float32)
    return learner


@ON_X86
def test_without_bf16_auto_rounds_the_gradients_a_little_and_the_loss_not_at_all(learner_without_bf16):
    def passes(precision):
        learner, batch = learner_without_bf16(precision)
        loss = learner.task.loss(learner.model.eval(), batch, CPU)
        ups = [own for name, own in learner.model.named_parameters() if "lora_B" in name]
        return loss, torch.autograd.grad(loss, ups)

    (loss, gradients), (exact_loss, exact) = passes("auto"), passes("fp32")
    assert loss == exact_loss
    assert 0 < max((own - right).norm() / right.norm() for own, right in zip(gradients, exact, strict=True)) < 0.05


def test_rounded_gradients_of_a_lost_training_give_the_usual_message(learner_without_bf16):
    learner, batch = learner_without_bf16("auto")
    learner.task.head_parameters()[0].data.fill_(torch.nan)
    with pytest.raises(JobError, match="no longer a number"):
        learner.step(batch, 0.5, 0)


def test_adapters_learn_and_the_encoder_stays(trained, models):
    recogniser, _ = trained
    assert [each.entities for each in recogniser.predict(GOLD)] == [each.entities for each in GOLD]
    now = recogniser.model.encoder.state_dict()
    for name, value in AutoModel.from_pretrained(models / "roberta").state_dict().items():
        assert "pooler" in name or torch.equal(now[name], value), name


def test_the_saved_model_and_peft_give_the_trained_states(trained, models):
    from peft import PeftModel

    recogniser, folder = trained
    ids, pretrained = torch.tensor([[0, 9, 17, 33, 2]]), AutoModel.from_pretrained(models / "roberta")
    wanted = recogniser.model.encoder.eval()(ids).last_hidden_state
    assert (pretrained(ids).last_hidden_state - wanted).abs().max() > 0.1
    with_peft = PeftModel.from_pretrained(copy.deepcopy(pretrained), folder / adapters.FOLDER)
    torch.testing.assert_close(with_peft(input_ids=ids).last_hidden_state, wanted, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(AutoModel.from_pretrained(folder)(ids).last_hidden_state, wanted, atol=0.02, rtol=0.02)
    assert [each.entities for each in Recogniser.load(str(folder), CPU).predict(GOLD)] == [s.entities for s in GOLD]


def test_a_vote_holds_equal_embeddings_once_and_others_apart(trained, models, tmp_path):
    other = Recogniser.opened(str(trained[1]), CPU, torch.float32)
    other.input_embeddings().weight.data[5] += 1
    other.save(other.model.state_dict(), tmp_path)
    committee = Committee(str(trained[1]), [str(trained[1]), str(tmp_path)], CPU)
    table = committee.tagger.input_embeddings().weight
    assert [voter.input_embeddings().weight is table for voter in committee.voters] == [True, False]
    assert [each.entities for each in committee.predict(GOLD)] == [each.entities for each in GOLD]


@pytest.mark.parametrize("precision", ["fp32", "auto"])
def test_a_checkpoint_holds_only_what_learns_and_resumes_to_the_same_weights(models, tmp_path, precision):
    def learner():
        course = recogniser_course(own.model, own, GOLD, [], 0)
        return Learner(course.task, own, TrainingSettings(precision=precision), CPU), course.batches(0)

    own = settings(models, 2)
    (whole, batches), (resumed, _) = learner(), learner()
    whole.step(batches[0], 0.25, 0)
    whole.save_checkpoint(tmp_path, {})
    assert all("lora_" in name or name.startswith("head.") for name in torch.load(tmp_path / "state.pt")[0])
    resumed.load_checkpoint(tmp_path)
    for each in (whole, resumed):
        each.step(batches[1], 0.75, 0)
    torch.testing.assert_close(resumed.weights(), whole.weights(), atol=0, rtol=0)


def test_a_recogniser_learns_an_answer_and_not_the_doubts_beside_it(trained, models, tmp_path):
    tokens, entities = (
        ("Ships", "left", "the", "old", "pier", "for", "Quito", "."),
        (Entity(2, 5, "FAC"), Entity(0, 1, "GPE")),
    )
    lesson = Lesson(tokens, entities, weights={(2, 5): 2.0, (0, 1): 0.0})
    course = further_course(str(trained[1]), settings(models, 150), GOLD, [lesson], 0)
    assert entities[0] not in course.task.predict([lesson])[0].entities
    fit_alone(course, FLOAT32, Location.parse(tmp_path), None)
    assert course.task.predict([lesson])[0].entities == entities[:1]


def test_to_give_a_learning_rate_is_to_ask_that_every_weight_learns():
    assert resolve({"preset": "cpu"}).tagger.rate == 1e-3
    own = resolve({"preset": "cpu", "tagger.learning_rate": 3e-5, "voter.adapter_rank": 0})
    assert (own.tagger.adapter_rank, own.tagger.rate, own.voter.rate, own.evaluation.adapter_rank) == (
        0,
        3e-5,
        8e-5,
        16,
    )
