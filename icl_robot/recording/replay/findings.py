"""What a replay has found."""

from collections import Counter, defaultdict
from typing import Literal, NamedTuple

KEPT = 10
Subject = Literal[
    "moves",
    "observations",
    "goals",
    "estimates",
    "outputs",
    "episodes",
    "shadow moves",
    "shadow observations",
]
Verdict = Literal["confirmed", "within_rounding", "different", "unverifiable"]


class Finding(NamedTuple):
    place: int
    """Its message's index in the bag. Findings come in batches, and so out of order."""
    run: int
    episode: int
    robot: str
    step: int | None
    text: str

    def __str__(self) -> str:
        where = [f"Run {self.run}, episode" if self.run > 1 else "Episode", f" {self.episode}"]
        where += [
            f", {self.robot}" * bool(self.robot),
            f", step {self.step}" * (self.step is not None),
        ]
        return f"{''.join(where)}: {self.text}"


class Findings:
    def __init__(self) -> None:
        self.counts: defaultdict[Subject, Counter[Verdict]] = defaultdict(Counter)
        self.first: dict[Verdict, list[Finding]] = {"different": [], "unverifiable": []}

    def add(self, subject: Subject, verdict: Verdict, finding: Finding, count: int = 1) -> None:
        self.counts[subject][verdict] += count
        first = self.first[verdict]
        first.insert(0 if subject == "goals" else KEPT, finding)  # a goal comes before its move
        first.sort(key=lambda each: each.place)
        del first[KEPT:]

    def note(
        self,
        subject: Subject,
        verdict: Verdict,
        where: Finding,
        shadow: bool = False,
        count: int = 1,
    ) -> None:
        """Any verdict on a move or an observation, of a robot's policy or of its shadow."""
        if shadow:
            subject = "shadow moves" if subject == "moves" else "shadow observations"
            where = where._replace(robot=f"the shadow of {where.robot or 'the robot'}")
        if verdict in self.first:
            self.add(subject, verdict, where, count)
        else:
            self.counts[subject][verdict] += count

    def note_lost_episodes(self, after: Finding, count: int) -> None:
        """`after` is of the episode that follows them."""
        text = "the bag lacks it" + f" and the {count - 1:,} after it" * (count > 1) + "."
        where = after._replace(episode=after.episode - count, text=text)
        self.add("episodes", "unverifiable", where, count)

    def total(self, verdict: Verdict) -> int:
        return sum(counts[verdict] for counts in self.counts.values())

    @property
    def verdict(self) -> Verdict:
        if self.total("different"):
            return "different"
        return "unverifiable" if self.total("unverifiable") else "confirmed"
