"""The whole job: which steps there are, and what each reads. A step runs if the silver data needs it."""

from cnl_ray.config import Settings
from cnl_ray.engine.graph import Graph
from cnl_ray.engine.step import Step
from cnl_ray.run.folder import CANDIDATES, GOLD, SILVER, TEST
from cnl_ray.steps.answered import STRATEGY, Answered
from cnl_ray.steps.ask import Ask
from cnl_ray.steps.check import Check
from cnl_ray.steps.embed import Embed
from cnl_ray.steps.fill import CheckFilled, Fill
from cnl_ray.steps.fuse import Fuse
from cnl_ray.steps.generate import Generate
from cnl_ray.steps.gold import Gold, Test
from cnl_ray.steps.harvest import Harvest
from cnl_ray.steps.index import Index
from cnl_ray.steps.keywords import Keywords
from cnl_ray.steps.label import Label, LabelText, LabelWritten
from cnl_ray.steps.mentions import Mentions
from cnl_ray.steps.related import LearnRelated, Related, TrainAfterRelated
from cnl_ray.steps.replace import Replace
from cnl_ray.steps.retrieve import Retrieve
from cnl_ray.steps.score import Score
from cnl_ray.steps.select import Candidates, Silver
from cnl_ray.steps.teach import Teach
from cnl_ray.steps.text import Text
from cnl_ray.steps.train_generator import TrainGenerator
from cnl_ray.steps.train_tagger import TrainTagger
from cnl_ray.steps.train_voters import TrainVoters
from cnl_ray.steps.weigh import Challenge, Reweigh, Weigh
from cnl_ray.steps.write import Write


def recipe(settings: Settings) -> list[Step]:
    """In running order; none where every strategy is off."""
    graph, strategies = Graph(settings.oversampled()), {}
    add, generation, selection = graph.add, settings.generation, settings.selection

    def strategy(shards: str, last: Step | None, score: str = "", is_real: bool = False) -> None:
        """The step's rows are scored and become candidates, in shards of this name."""
        is_scored = selection.by == "fluency" or (selection.fluency_cut and (selection.score_text or not is_real))
        strategies[shards] = add(score or f"{shards}-score", Score, [last]) if is_scored else last

    gold, test = add(GOLD, Gold), add(TEST, Test)
    asked = add("write", Ask, [gold], on=settings.writer.url and settings.writer.samples)  # before any training
    text = add("text", Text, reads=[gold], on=settings.data.unlabelled)
    tagger = add("tagger", TrainTagger, [gold])
    voters = add("voters", TrainVoters, [gold], on=settings.voter.count)
    vote = [tagger, voters, add("vote", Weigh, [gold], reads=[tagger, voters], on=voters and settings.voter.weigh)]

    # New knowledge: first a related corpus, then answers. Neither reaches the writer or the generator.
    encoder = add("related-encoder", LearnRelated, [add("related", Related, on=settings.data.related)])
    rivals = add("after-related", TrainAfterRelated, [gold], reads=[encoder], on=encoder)
    untaught = [*vote, rivals, add("related-vote", Challenge, [gold], reads=[rivals, *vote], on=rivals)]
    answered = add(STRATEGY, Answered, on=settings.answers.count)
    pupils = add("taught", Teach, [gold], reads=[*untaught, answered], on=answered)
    taggers = [pupils, add("taught-vote", Reweigh, [gold], reads=[pupils], on=pupils)] if pupils else untaught
    newest = taggers[-1] if pupils or rivals else None  # `predict` needs it, even where no strategy does
    as_silver = settings.harvest.as_silver
    strategy(STRATEGY, add("answered-label", Label, [answered], reads=taggers, on=as_silver), is_real=True)

    # New text, labelled by the latest vote. The best by the first vote may become sources beside gold.
    write = asked or add("write", Write, [gold], on=settings.writer.samples)
    labelled = [add("text-label", LabelText, [text], reads=vote), add("write-label", LabelWritten, [write], reads=vote)]
    sources = [gold, add("harvest", Harvest, labelled, reads=[test], on=settings.harvest.sentences)]
    if newest:
        labelled[0] = add("text-relabel", LabelText, [text], reads=taggers)
        labelled[1] = add("write-relabel", LabelWritten, [write], reads=taggers)
    strategy("unlabelled", labelled[0] if as_silver else None, "text-score", is_real=True)
    strategy("continuation", labelled[1], "write-score")

    # Other mentions in a source's context.
    mentions = add("mentions", Mentions, sources)
    replace = add("replace", Replace, sources, reads=[mentions], on=settings.mentions.samples)
    strategy("mention", replace, "replace-score")

    # Other words in a source, for languages that no generator knows.
    fill = add("fill", Fill, sources, on=settings.fill.samples)
    strategy("fill", add("fill-check", CheckFilled, [fill], reads=[tagger]))

    # The paper's way: a new context around a source's entities.
    keywords = add("keywords", Keywords, sources, reads=[tagger], on=generation.samples)
    embed = add("embed", Embed, [keywords])
    generator = add("generator", TrainGenerator, [keywords])
    retrieve = add("retrieve", Retrieve, [embed], reads=[add("index", Index, [embed])])
    fuse = add("fuse", Fuse, [retrieve], reads=[mentions if generation.new_mentions else None])
    generate = add("generate", Generate, [fuse], reads=[generator])
    judge, judges = (Label, taggers) if settings.check.mode == "relabel" else (Check, [tagger])
    strategy("part", add("check", judge, [generate], reads=judges), "score")

    candidates = add(CANDIDATES, Candidates, strategies, reads=[test, newest])
    return graph.leading_to(add(SILVER, Silver, [candidates]))
