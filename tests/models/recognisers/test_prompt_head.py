import pytest
import torch

from cnl_ray.config import RecogniserSettings, TrainingSettings
from cnl_ray.core.sentence import Sentence
from cnl_ray.models.loading import CPU
from cnl_ray.models.recognisers import courses, prompt_head
from cnl_ray.models.recognisers.committee import load_predictor
from cnl_ray.models.recognisers.prompt_layers import BiLSTM
from cnl_ray.models.training.learner import Learner
from tests.core.sentences import sentence

GOLD = [
    sentence("The mayor of Lima left", (0, 4, "PER"), (3, 4, "GPE")),
    sentence("the bridge opened", (0, 2, "FAC"), (0, 2, "LOC")),
    sentence("nothing happened"),
    sentence("She met the king at the harbour in Oslo", (0, 1, "PER"), (2, 4, "PER"), (5, 9, "FAC"), (8, 9, "GPE")),
]


@pytest.fixture
def course(models):
    settings = RecogniserSettings(model="-", learning_rate=5e-3, steps=150, batch_size=4)
    return courses.recogniser_course(str(models / "roberta"), settings, GOLD, [], 0, "promptner")


def learner_of(course):
    return Learner(course.task, course.settings, TrainingSettings(precision="fp32"), CPU)


def test_as_shipped_it_learns_nested_and_shared_spans_and_loads_again(course, tmp_path):
    learner, batches = learner_of(course), course.batches(0)
    for index, batch in enumerate(batches):
        learner.step(batch, (index + 0.5) / len(batches), 0)
    course.task.save(learner.weights(), tmp_path)
    plain = [Sentence(each.tokens, (), each.id, each.doc_id) for each in GOLD]
    assert course.task.predict(plain) == load_predictor([str(tmp_path)], None, CPU)(plain) == GOLD


def test_the_encoder_waits_while_the_head_begins(course):
    learner, before = learner_of(course), course.task.model.encoder.encoder.layer[0].output.dense.weight
    kept = before.clone()
    learner.step(course.batches(0)[0], 0.05, 0)
    assert torch.equal(before, kept)
    learner.step(course.batches(0)[0], 0.15, 0)
    assert not torch.equal(before, kept)


def test_the_thaw_warms_up_again_with_a_new_adam_also_after_a_checkpoint(course, tmp_path):
    first, batch = learner_of(course), course.batches(0)[0]
    first.step(batch, 0.05, 0)
    first.save_checkpoint(tmp_path, {})
    learner = learner_of(course)
    learner.load_checkpoint(tmp_path)
    peaks = course.settings.learning_rate, course.settings.head_learning_rate
    for steps, (progress, share) in enumerate([(0.109, 0.1), (0.19, 1.0), (0.595, 0.5)], 1):
        learner.step(batch, progress, 0)
        assert [group["lr"] for group in learner.optimiser.param_groups] == pytest.approx([share * p for p in peaks])
        assert {int(state["step"]) for state in learner.optimiser.state.values()} == {steps}


def test_the_loss_does_not_depend_on_how_a_batch_is_split(course):
    task, batch = course.task, [course.task.example(each) for each in GOLD]
    whole, *parts = (task.loss(task.model.eval(), part, CPU) for part in (batch, batch[:3], batch[3:]))
    torch.testing.assert_close(whole, sum(parts), atol=0, rtol=1e-4)


def test_the_sentence_sees_neither_the_prompts_nor_its_padding(course):
    task, seen = course.task, []
    task.model.eval().encoder.register_forward_hook(lambda *call: seen.append(call[-1].last_hidden_state))
    long, short = (task.example(each) for each in (GOLD[3], GOLD[1]))
    together, alone = (task.model(task.encoding.batch(batch, CPU)).of_head for batch in ([short, long], [short]))
    plain = task.model.encoder(torch.tensor([short.ids])).last_hidden_state
    torch.testing.assert_close(seen[0][:1, 100 : 100 + len(short.ids)], plain)
    torch.testing.assert_close(
        [together[0][:1], together[1][:1, :, :3]], [alone[0], alone[1][:, :, :3]], atol=1e-5, rtol=0
    )


def test_each_slot_has_a_position_and_the_longest_window_fits(course):
    task = course.task
    batch = task.encoding.batch([task.encoding.whole(Sentence(("Lima " * 1000,)))], CPU)
    positions = task.model.head.encoder_inputs(task.model.encoder, batch)["position_ids"][0].tolist()
    assert positions == [*range(2, 102), *range(2, 512)]
    assert task.model(batch).of_head[0].isfinite().all()


def test_untrained_prompts_point_near_their_anchors_and_take_few_words_for_bounds():
    torch.manual_seed(0)
    head = prompt_head.PromptHead(64, [(), ("A",), ("B",)], 0.0).eval()
    _, bounds = head.decode(torch.randn(1, 100, 64), torch.randn(1, 25, 64), torch.ones(1, 25, dtype=torch.bool))
    assert (bounds[0].argmax(1) - torch.arange(50)[:, None] / 2).abs().mean() < 2
    assert bounds.sigmoid().mean() < 0.15


def test_the_bilstm_equals_torchs_on_packed_sentences():
    ours, theirs = BiLSTM(8).eval(), torch.nn.LSTM(8, 4, 3, batch_first=True, bidirectional=True)
    theirs.load_state_dict(
        {
            f"{name[:-1]}{index}{suffix}": value
            for suffix, layers in (("", ours.onward), ("_reverse", ours.back))
            for index, layer in enumerate(layers)
            for name, value in layer.state_dict().items()
        }
    )
    words, counts = torch.randn(3, 6, 8), torch.tensor([6, 4, 1])
    packed = torch.nn.utils.rnn.pack_padded_sequence(words, counts, batch_first=True)
    expected = ours.norm(words + torch.nn.utils.rnn.pad_packed_sequence(theirs(packed)[0], batch_first=True)[0])
    is_word = torch.arange(6) < counts[:, None]
    torch.testing.assert_close(ours(words, counts)[is_word], expected[is_word])
