"""Label Studio's tasks: which annotation is gold, and which field was labelled."""

from cnl_ray.formats import fields
from cnl_ray.formats.problems import Invalid, Place, shown


def fits(record: fields.Record) -> bool:
    return isinstance(record.get("data"), dict) or "annotation_id" in record or bool(_minimal_values(record))


def flattened(task: fields.Record, text_key: str, place: Place) -> tuple[fields.Record, str]:
    """The task's data with its gold `spans`, and the key of the text; no key where nobody annotated the task."""
    if data := fields.get(task, "data", dict):
        values = _gold_values(task, place)
    else:
        data, values = task, _minimal_values(task) or ([] if task.get("annotation_id") else None)
    if values is None:
        place.warn("not_gold", "the task has no annotation, or only cancelled ones or predictions; left out.")
        return task, ""
    rest = {key: v for key, v in data.items() if not values or key == "cnl_ray_tokens" or not isinstance(v, list)}
    return rest | {"id": task.get("id"), "spans": values}, text_key or _text_key(data, values)


def _objects(record: fields.Record, name: str) -> list[fields.Record]:
    items = record.get(name) or []
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise Invalid(f"{name!r} must be a list of objects, not {shown(items)}.")
    return items


def _minimal_values(record: fields.Record) -> list[fields.Record]:
    """JSON-MIN and CSV keep the spans under the name of the project's control, whatever that is."""
    lists = (value for value in record.values() if isinstance(value, list) and value and isinstance(value[0], dict))
    return [item for value in lists if any(key.endswith("labels") for key in value[0]) for item in value]


def _gold_values(task: fields.Record, place: Place) -> list[fields.Record] | None:
    """The spans of the ground truth, or else of the latest annotation."""
    annotations = _objects(task, "annotations" if "annotations" in task else "completions")
    done = [item for item in annotations if not (fields.flag(item, "was_cancelled") or fields.flag(item, "skipped"))]
    done.sort(key=lambda item: (fields.flag(item, "ground_truth"), time_of(item)))
    choices = [_values(annotation) for annotation in done]
    if len({frozenset(str([*map(v.get, ("start", "end", "labels"))]) for v in values) for values in choices}) > 1:
        which = "ground truth" if done[-1].get("ground_truth") else "latest"
        place.warn("annotators_disagree", f"the task's {len(done)} annotations differ; the {which} is used.")
    elif done and len(done) < len(annotations):
        place.warn("not_gold", "a cancelled annotation is ignored.")
    return choices[-1] if choices else None


def time_of(annotation: fields.Record) -> str:
    return str(annotation.get("updated_at") or annotation.get("created_at") or "")


def _values(annotation: fields.Record) -> list[fields.Record]:
    """One value for each region. Relations and choices for the whole task have no offsets."""
    fields.required(annotation, "result")
    regions = [r for r in _objects(annotation, "result") if fields.get(r, "value", dict).keys() & {"start", "labels"}]
    labelled = {str(region.get("id")) for region in regions if "labels" in region["value"]}
    # A comment or a choice on a labelled region repeats its id and its offsets.
    return [r["value"] for r in regions if "labels" in r["value"] or str(r.get("id")) not in labelled]


def _text_key(data: fields.Record, values: list[fields.Record]) -> str:
    """The project's settings name the text's field, and an export does not have them."""
    if "text" in data:
        return "text"
    quotes = [fields.get(value, "text", str) for value in values]
    others = ("created_at", "updated_at", "annotator", "annotation_id", "lead_time", "id", "doc_id")
    texts = {name: value for name, value in data.items() if isinstance(value, str) and value and name not in others}
    if len(names := [name for name in texts if all(quote in texts[name] for quote in quotes)]) != 1:
        raise Invalid(f"cannot tell which of the fields {shown(list(data))} was labelled; pass --format text=FIELD.")
    return names[0]
