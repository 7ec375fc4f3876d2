import pytest
import torch
from transformers import AutoModelForSeq2SeqLM

from cnl_ray.models.generators.bart_steps import BartSteps
from tests.models.corpus import sharpened

SOURCES = [[0, 11, 12, 13, 14, 15, 2], [0, 21, 2]]
SOURCE_OF_ROW = [0, 0, 1]


@pytest.mark.parametrize("name", ["bart", "mbart"])
@torch.no_grad()
def test_states_equal_hugging_faces_before_and_after_a_row_moves(models, name):
    model = sharpened(AutoModelForSeq2SeqLM.from_pretrained(models / name))
    targets = torch.randint(5, 300, (3, 6))
    expected = torch.cat(
        [
            model.model(torch.tensor([SOURCES[source]]), decoder_input_ids=target[None]).last_hidden_state
            for source, target in zip(SOURCE_OF_ROW, targets, strict=True)
        ]
    )
    steps = BartSteps(model, [tuple(SOURCES[source]) for source in SOURCE_OF_ROW], longest=6)
    ends = [0, 0, 0]
    for new_ends in ({0: 2, 1: 1, 2: 3}, {0: 3, 1: 2, 2: 4}, {2: 5, 1: 6}):
        if 0 not in new_ends:  # the first row finishes, and the last takes its place
            steps.move_row(2, 0)
        states = steps.step([targets[row, ends[row] : end].tolist() for row, end in new_ends.items()])
        for state, (row, end) in zip(states, new_ends.items(), strict=True):
            torch.testing.assert_close(state, expected[row, end - 1], atol=1e-4, rtol=0)
            ends[row] = end
