"""The whole job: which steps there are, and what each reads. A step runs if the silver data needs it."""

from cnl_ray.config import Settings
from cnl_ray.engine.graph import Graph, Step
from cnl_ray.steps.ask import Ask
from cnl_ray.steps.check import Check
from cnl_ray.steps.embed import Embed
from cnl_ray.steps.fill import CheckFilled, Fill
from cnl_ray.steps.fuse import Fuse
from cnl_ray.steps.generate import Generate
from cnl_ray.steps.generator import TrainGenerator
from cnl_ray.steps.gold import Gold, Test
from cnl_ray.steps.harvest import Harvest
from cnl_ray.steps.index import Index
from cnl_ray.steps.keywords import Keywords
from cnl_ray.steps.label import Label
from cnl_ray.steps.mentions import Mentions
from cnl_ray.steps.replace import Replace
from cnl_ray.steps.retrieve import Retrieve
from cnl_ray.steps.score import Score
from cnl_ray.steps.select import Candidates, Silver
from cnl_ray.steps.tagger import TrainTagger
from cnl_ray.steps.text import Text
from cnl_ray.steps.vote import Vote
from cnl_ray.steps.voters import TrainVoters
from cnl_ray.steps.write import Write


def recipe(settings: Settings) -> list[Step]:
    """In running order; none where every strategy is off."""
    graph, strategies = Graph(settings), {}
    add, generation, selection = graph.add, settings.generation, settings.selection

    def strategy(shards: str, last: Step | None, score: str = "") -> None:
        """The step's rows are scored and become candidates, in shards of this name."""
        is_scored = selection.by == "fluency" or selection.fluency_cut
        strategies[shards] = add(score or f"{shards}-score", Score, [last]) if is_scored else last

    gold, test = add("gold", Gold), add("test", Test)
    asked = add("write", Ask, [gold], on=settings.writer.url and settings.writer.samples)  # before any training
    text = add("text", Text, reads=[gold], on=settings.data.unlabelled)
    tagger = add("tagger", TrainTagger, [gold], brought=settings.tagger.trained)
    voters = add("voters", TrainVoters, [gold], on=settings.voter.count)
    taggers = [tagger, voters, add("vote", Vote, [gold], reads=[tagger, voters], on=voters and settings.voter.weigh)]

    # New text, labelled by the vote. The best of it may become sources beside gold.
    labelled = add("text-label", Label, [text], reads=taggers)
    strategy("unlabelled", labelled if settings.harvest.as_silver else None, "text-score")
    write = asked or add("write", Write, [gold], on=settings.writer.samples)
    written = add("write-label", Label, [write], reads=taggers)
    strategy("continuation", written, "write-score")
    sources = [gold, add("harvest", Harvest, [labelled, written], reads=[test], on=settings.harvest.sentences)]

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
    generator = add("generator", TrainGenerator, [keywords], brought=settings.generator.trained)
    retrieve = add("retrieve", Retrieve, [embed], reads=[add("index", Index, [embed])])
    fuse = add("fuse", Fuse, [retrieve], reads=[mentions if generation.new_mentions else None])
    generate = add("generate", Generate, [fuse], reads=[generator])
    judge, judges = (Label, taggers) if settings.check.mode == "relabel" else (Check, [tagger])
    strategy("part", add("check", judge, [generate], reads=judges), "score")

    candidates = add("candidates", Candidates, strategies, reads=[test])
    return graph.leading_to(add("silver", Silver, [candidates]))
