"""Trains the voters: span classifiers that label new text beside the tagger."""

from cnl_ray.core.seeding import seed_for
from cnl_ray.core.sentence import Sentence
from cnl_ray.pipeline.arms import replaced_mentions, save_recogniser, train_recogniser
from cnl_ray.pipeline.job import Job
from cnl_ray.pipeline.train_worker import sample_rows


class VoterWorker:
    def __init__(self, job: Job) -> None:
        self.job = job

    def __call__(self, index: int) -> int:
        """Half of each batch has replaced mentions, which makes a voter read the context."""
        job, seed = self.job, seed_for(self.job.settings.seed, "voter", index)
        gold = list(map(Sentence.from_row, sample_rows(job, "tagger", "train", job.settings.tagger.max_sentences)))
        voter = train_recogniser(job, "voter", gold, replaced_mentions(gold, seed), seed)
        save_recogniser(voter, job.folder("voters") / str(index))
        (job.folder("voters") / f"{index}.done").write_bytes(b"")
        return len(gold)
