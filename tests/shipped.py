"""A folder as `train` leaves it, made without Ray; and the docs' examples that use one."""

import re
from collections import Counter
from pathlib import Path

from cnl_ray.config import RecogniserSettings, TrainingSettings
from cnl_ray.core.splitting import Splitter
from cnl_ray.files import Location
from cnl_ray.models.recognisers.courses import recogniser_course
from cnl_ray.models.training.loop import fit_alone
from cnl_ray.outputs.shipping import add_graphs
from cnl_ray.run.profile import save_splitter
from tests.tiny import example


def ship(encoder, folder):
    """It is scored on what it learnt, of which a tiny model is sure enough to keep its quantised graph."""
    gold, settings = example("train"), RecogniserSettings(model="-", learning_rate=1e-2, steps=300)
    course = recogniser_course(str(encoder), settings, gold, [], 0)
    fit_alone(course, TrainingSettings(precision="fp32"), Location.parse(folder / "scratch"), Location.parse(folder))
    save_splitter(Splitter.learn(Counter(word for each in gold for word in each.tokens)), Location.parse(folder))
    return add_graphs(folder, gold, gold)


def documented(marker, text=""):
    """`text` is for a tiny model, which finds entities only in what it has learnt."""
    page = (Path(__file__).resolve().parents[1] / "docs" / "predict.md").read_text(encoding="utf-8")
    (code,) = (code for code in re.findall(r"```python\n(.*?)```", page, re.S) if marker in code)
    return code.replace('"The Chinese embassy closed."', repr(text))
