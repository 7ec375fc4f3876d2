"""JSON for training code and for annotation tools: a function for each tool's record."""

import json
from collections.abc import Callable, Iterable
from html import escape
from pathlib import Path

from cnl_ray.core.sentence import Sentence
from cnl_ray.formats.fields import Record
from cnl_ray.formats.origins import marks_of
from cnl_ray.formats.writers.common import Losses, meta_of, name_of, render, text_file

Row = Callable[[Sentence, int, Losses], Record]


def write(
    row: Row, sentences: Iterable[Sentence], path: Path, losses: Losses, array: bool = False, types: Iterable[str] = ()
) -> None:
    """A record a line. PromptNER chooses its reader by the file's name, and opens files in the locale's encoding."""
    array = path.suffix != ".jsonl" if row is promptner else array
    encode, labels = json.JSONEncoder(ensure_ascii=row is promptner).encode, set(types)
    with text_file(path) as file:
        file.write("[" * array)
        for number, sentence in enumerate(sentences, 1):
            labels.update(entity.type for entity in sentence.entities)
            line = encode(row(sentence, number, losses))
            # JSON may hold these raw, but readers that use `splitlines` break at them.
            line = line.replace("\x85", "\\u0085").replace("\u2028", "\\u2028").replace("\u2029", "\\u2029")
            file.write("," * (number > 1) + "\n" + line if array else line + "\n")
        file.write("\n]\n" * array)
    if row is promptner:
        types = {"entities": {name: {"short": name, "verbose": name} for name in sorted(labels)}, "relations": {}}
        path.with_name(f"{path.stem}_types.json").write_text(json.dumps(types, indent=1) + "\n", encoding="ascii")
    elif row in (label_studio, label_studio_prediction):
        choices = "".join(f'    <Label value="{escape(label)}"/>\n' for label in sorted(labels))
        view = f'  <Labels name="label" toName="text">\n{choices}  </Labels>\n  <Text name="text" value="$text"/>\n'
        path.with_name(f"{path.stem}_config.xml").write_text(f"<View>\n{view}</View>\n", encoding="utf-8")


def promptner(sentence: Sentence, number: int, losses: Losses) -> Record:
    row = {"tokens": sentence.tokens, "entities": [entity._asdict() for entity in sentence.entities], "relations": []}
    names = {"orig_id": name_of(sentence, number), "org_id": sentence.doc_id or ""}  # PIQN names the document there
    return row | names | {"ltokens": [], "rtokens": [], "pos": []} | marks_of(sentence)


def mentions(sentence: Sentence, number: int, losses: Losses) -> Record:
    quoted = ((entity, " ".join(sentence.words(entity))) for entity in sentence.entities)
    found = [{"start": e.start, "end": e.end, "entity_type": e.type, "text": text} for e, text in quoted]
    row = {"tokens": sentence.tokens, "doc_id": sentence.doc_id, "sent_id": sentence.id, "entity_mentions": found}
    return row | marks_of(sentence)


def w2ner(sentence: Sentence, number: int, losses: Losses) -> Record:
    if len({entity[:2] for entity in sentence.entities}) < len(sentence.entities):
        losses["two labels on one span are both written, but W2NER's grid keeps only the last"] += 1
    ner = [{"index": list(range(start, end)), "type": label} for start, end, label in sentence.entities]
    return {"sentence": sentence.tokens, "ner": ner} | marks_of(sentence)


def gliner(sentence: Sentence, number: int, losses: Losses) -> Record:
    ner = [[e.start, e.end - 1, e.type] for e in sentence.entities]
    return {"tokenized_text": sentence.tokens, "ner": ner} | marks_of(sentence)


def doccano(sentence: Sentence, number: int, losses: Losses) -> Record:
    text, _, spans = render(sentence, losses)
    return {"text": text, "label": spans, "cnl_ray_tokens": sentence.tokens} | meta_of(sentence, number)


def prodigy(sentence: Sentence, number: int, losses: Losses) -> Record:
    text, ranges, spans = render(sentence, losses)
    tokens = [
        {"text": text[start:end], "start": start, "end": end, "id": at, "ws": text[end : end + 1] == " "}
        for at, (start, end) in enumerate(ranges)
    ]
    labelled = [
        {"start": start, "end": end, "token_start": entity.start, "token_end": entity.end - 1, "label": label}
        for entity, (start, end, label) in zip(sentence.entities, spans, strict=True)
    ]
    return {"text": text, "tokens": tokens, "spans": labelled, "meta": meta_of(sentence, number)}


def label_studio(sentence: Sentence, number: int, losses: Losses) -> Record:
    text, _, spans = render(sentence, losses)
    region = {"from_name": "label", "to_name": "text", "type": "labels"}
    values = ({"start": start, "end": end, "text": text[start:end], "labels": [label]} for start, end, label in spans)
    result = [{"id": f"s{number}e{at}", **region, "value": value} for at, value in enumerate(values)]
    data = {"text": text, "cnl_ray_tokens": sentence.tokens} | meta_of(sentence, number)
    return {"data": data, "annotations": [{"result": result}]}


def label_studio_prediction(sentence: Sentence, number: int, losses: Losses) -> Record:
    """A task that stays open, and so is no gold, until a person submits it."""
    task = label_studio(sentence, number, losses)
    return {"data": task["data"], "predictions": [{"model_version": "cnl-ray"} | task["annotations"][0]]}
