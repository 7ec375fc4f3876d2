"""Templates as a sequence-to-sequence model's ids, and its output as labelled words."""

from collections.abc import Callable, Sequence
from itertools import groupby

from cnl_ray.core import cnlc, markup
from cnl_ray.core.errors import InputError
from cnl_ray.core.filters import leaks_marker
from cnl_ray.core.template import GAP, Template, Word, entity_words, merge_gaps
from cnl_ray.models.library_types import TransformerConfig, TransformerTokenizer
from cnl_ray.models.subwords import Subwords


class Rejected(Exception):
    """The generator's output is of no use; the argument is the reason."""


def language_code(tokenizer: TransformerTokenizer, language: str) -> str | None:
    """Empty where the tokenizer has no codes, and None where it has none for this language."""
    codes = list(getattr(tokenizer, "lang_code_to_id", ()))
    return next((code for code in codes if language in (code, code.partition("_")[0])), None) if codes else ""


def set_language(tokenizer: TransformerTokenizer, language: str) -> None:
    """mBART frames text with a language code, and would take English without a word."""
    if (code := language_code(tokenizer, language)) is None:
        known = ", ".join(sorted(code.partition("_")[0] for code in tokenizer.lang_code_to_id))
        raise InputError(f"language {language!r} is not one of the generator's: {known}.")
    if code:
        tokenizer.src_lang = tokenizer.tgt_lang = code


def mask_id(tokenizer: TransformerTokenizer) -> int | None:
    return tokenizer.mask_token_id if tokenizer.mask_token else tokenizer.get_vocab().get("<extra_id_0>")


def tag_ids(tokenizer: TransformerTokenizer) -> dict[str, int]:
    """The labels that the tokenizer has a tag for."""
    added = {markup.untag(token): i for token, i in tokenizer.get_added_vocab().items() if token[0] + token[-1] == "<>"}
    return {label: i for label, i in added.items() if label != cnlc.OUTSIDE and cnlc.is_label(label)}


class TemplateCodec:
    def __init__(self, tokenizer: TransformerTokenizer, config: TransformerConfig, language: str) -> None:
        set_language(tokenizer, language)
        self.subwords = Subwords(tokenizer)
        self.tags = tag_ids(tokenizer)
        self.labels = {i: label for label, i in self.tags.items()}
        self.mask = mask_id(tokenizer) or 0
        self.end: int = tokenizer.eos_token_id
        start = getattr(config, "decoder_start_token_id", None)
        # The decoder's forced opening: its start token, then `<s>` or the language code.
        self.opening = [self.end if start is None else start, *self.subwords.prefix]

    def knows(self, template: Template) -> bool:
        return all(word.label in self.tags for word in entity_words(template))

    def source(self, template: Template) -> list[int]:
        readable = merge_gaps(GAP if self._is_unknown_keyword(piece) else piece for piece in template)
        return [*self.subwords.prefix, *self._ids(readable), *self.subwords.suffix]

    def target(self, words: Template) -> list[int]:
        """The decoder's whole sequence, from its opening to the end token."""
        return [*self.opening, *self._ids(words), self.end]

    def blocks(self, template: Template) -> list[list[int]]:
        """The ids that every output must hold: one block for each run of entity words."""
        runs = groupby(template, key=lambda piece: piece is not None and piece.in_entity)
        return [self._ids(tuple(run)) for in_entity, run in runs if in_entity]

    def parse(self, ids: Sequence[int], template: Template, split: Callable[[str], list[str]]) -> list[Word]:
        """The words of the ids that follow the opening. Entity words are spelt as the template spells them."""
        if self.end not in ids:
            raise Rejected("unfinished")
        ids = list(ids[: ids.index(self.end)])
        tags = [position for position, i in enumerate(ids) if i in self.labels]
        pairs = list(zip(tags[::2], tags[1::2], strict=False))
        if len(tags) % 2 or any(ids[left] != ids[right] for left, right in pairs):
            raise Rejected("malformed")
        expected = entity_words(template)
        if [ids[left : right + 1] for left, right in pairs] != [self._ids((word,)) for word in expected]:
            raise Rejected("entities_changed")
        words, position = [], 0
        for (left, right), word in zip(pairs, expected, strict=True):
            between = self._context(ids[position:left], split)
            if between and word.label.startswith("I-"):
                raise Rejected("entities_changed")  # new words inside an entity
            words += [*between, word]
            position = right + 1
        return words + self._context(ids[position:], split)

    def _context(self, ids: list[int], split: Callable[[str], list[str]]) -> list[Word]:
        text = self.subwords.text(ids)
        if not self.subwords.special.isdisjoint(ids) or leaks_marker(text):
            raise Rejected("leaked_marker")
        return [Word(token) for token in split(text)]

    def _is_unknown_keyword(self, piece: Word | None) -> bool:
        if piece is None or piece.in_entity:
            return False
        return self.subwords.unknown in self.subwords.of_word(piece.text)

    def _ids(self, template: Template) -> list[int]:
        ids = []
        for piece in template:
            if piece is None:
                ids.append(self.mask)
            elif piece.in_entity:
                ids += [self.tags[piece.label], *self.subwords.of_word(piece.text), self.tags[piece.label]]
            else:
                ids += self.subwords.of_word(piece.text)
        return ids
