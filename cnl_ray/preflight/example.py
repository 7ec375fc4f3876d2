"""The embedded example, which runs where no corpus is named."""

import logging
from dataclasses import replace
from importlib import resources
from pathlib import Path

from cnl_ray.config import without
from cnl_ray.core.errors import InputError
from cnl_ray.files import Json
from cnl_ray.preflight.request import Request

log = logging.getLogger(__name__)
FILES = {
    f"data.{split}": str(resources.files("cnl_ray") / "example" / f"{split}.jsonl")
    for split in ("train", "dev", "test")
}
LIGHTER: Json = {"generation.plain": 2, "generation.fused": 1}  # than `quick` is otherwise
LIGHTER |= {"generator.epochs": 2, "generator.learning_rate": 2e-4, "generator.frozen_layers": 0.5}


def is_example(train: str) -> bool:
    return _is_the_same(train, FILES["data.train"])


def _is_the_same(path: object, own: str) -> bool:
    return Path(str(path)).parts[-3:] == Path(own).parts[-3:]  # in any installation


def where_no_corpus_is_named(request: Request, is_out_named: bool = False) -> Request:
    """A run that is named goes on with its own."""
    own = request.stored.get("data.train")
    if request.given.get("data.train") or (is_out_named and own and not is_example(str(own))):
        return request
    if flags := [
        name for name in ("dev", "test", "unlabelled", "names", "related") if request.given.get(f"data.{name}")
    ]:
        raise InputError(f"--{flags[0]} needs --train. With no input at all, the embedded example runs.")
    log.info("No --train given: running the embedded example, a small model-labelled corpus.")
    first_time = {} if request.stored else {"preset": "quick", "language": "en"}
    is_new = not is_example(str(own))
    wanted = {key: path for key, path in FILES.items() if is_new or _is_the_same(request.stored.get(key), path)}
    return replace(request, given={**first_time, **request.given, **without(wanted, request.unset)})
