"""Has the generator write a sentence for each template, and rejects what the checks without a model can."""

from cnl_ray.config import Settings
from cnl_ray.core import markup
from cnl_ray.core.filters import has_loop, is_balanced
from cnl_ray.core.seeding import seed_for
from cnl_ray.core.splitting import Splitter
from cnl_ray.core.template import Template, to_sentence
from cnl_ray.engine.step import Amounts, Work
from cnl_ray.run.shards import Row
from cnl_ray.steps.drafting import Drafting, set_aside_too_long
from cnl_ray.steps.train_generator import TrainGenerator


class Generate(Drafting):
    cost, least_gpu = 2.0, 0.5

    def configure(self, settings: Settings) -> None:
        self.generation, self.language, self.seed = settings.generation, settings.language, settings.seed

    def work(self, rows: float, amounts: Amounts) -> Work:
        return Work(rows, passes=0, decoded=rows)

    def load(self) -> None:
        from cnl_ray.models.generators.generator import Generator

        words = self.profile.words
        self.splitter = Splitter.learn(words)
        self.generator = Generator(self.trained(TrainGenerator), self.generation, self.language, words, self.device)

    def __call__(self, rows: list[Row]) -> list[Row]:
        templates = {row["id"]: markup.parse_template(row["template"]) for row in rows}
        rows, results = set_aside_too_long(rows, lambda row: self.generator.fits(templates[row["id"]]), "generator")
        seeds = [seed_for(self.seed, row["id"]) for row in rows]
        outputs = self.generator.generate([templates[row["id"]] for row in rows], seeds)
        return results + [
            row | self._read(row, templates[row["id"]], ids) for row, ids in zip(rows, outputs, strict=True)
        ]

    def _read(self, row: Row, template: Template, ids: list[int]) -> Row:
        from cnl_ray.models.generators.template_codec import Rejected

        codec = self.generator.codec
        try:
            words = codec.parse(ids, template, self.splitter.split)
        except Rejected as rejection:
            return {
                "reason": str(rejection),
                "raw_text": codec.subwords.text(i for i in ids if i != codec.subwords.pad),
            }
        sentence, reason = to_sentence(words), None
        if has_loop(words, self.splitter.by_character):
            reason = "loop"
        elif not is_balanced(sentence.tokens) and all(is_balanced(source["tokens"]) for source in row["sources"]):
            reason = "unbalanced"
        return self.holding(row, sentence) | {"reason": reason}
