"""What `replay` does with a bag that has no floor, and its outcome as JSON and in words."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from icl_robot.errors import UserError, suggest
from icl_robot.policy.file import Policy
from icl_robot.recording.bag.topics import printable
from icl_robot.recording.replay import verdict
from icl_robot.recording.replay.policies import tell
from icl_robot.recording.sensor.bag import TripBag
from icl_robot.recording.sensor.check import ReplayCheck, can_stand_in
from icl_robot.recording.sensor.commands import Commands, CommandTable
from icl_robot.recording.sensor.trial import Options, Trial, robots_for


class TripReplay:
    """Confirms the robots' own decisions, or tries a candidate: a given policy that none ran.

    A candidate decides at a robot's own moments and on the same messages, if it has that robot's
    rate and inputs. Otherwise, as over a bag that we did not record, it keeps its own time.
    """

    def __init__(
        self,
        bag: TripBag,
        given: Sequence[Policy] = (),
        options: Options | None = None,
        table: CommandTable | None = None,
    ):
        self.bag, options = bag, options or Options()
        ran = {each.sha256 for identities in bag.identities.values() for each in identities}
        changed = bool(options.remap or options.goal or options.scan_pose or table)
        candidates = [each for each in given if each.sha256 not in ran or changed]
        if len(candidates) > 1:
            raise UserError("Several of the policies given ran on no robot. Try one at a time.")
        candidate = candidates[0] if candidates else None
        self.compared = candidate is not None
        self.tried: list[Commands] = []
        robots, standing_in = [], {}
        if candidate:
            for robot in robots_for(bag, candidate, options):
                infos = bag.infos[robot] if bag.identities[robot] else []
                fits = infos and all(can_stand_in(candidate.description, each) for each in infos)
                if fits and not (options.remap or options.goal or options.scan_pose):
                    standing_in[robot] = candidate
                else:
                    self.tried.append(Trial(bag, candidate, robot, options, table).commands)
            robots = list(standing_in)
        elif changed:
            raise UserError("--remap, --goal, --scan-pose and --table go with --policy. Give one.")
        else:
            robots = self._named(options.robot)
        self._check = ReplayCheck(bag, robots, given, standing_in, table) if robots else None
        if not (self.tried or (self._check and self._check.findings.counts["moves"].total())):
            raise bag.lacking(
                f"{bag.path} holds no episode or decision of ours. To run a policy over its "
                "sensors, give --policy FILE. docs/recording.md says how to record a run."
            )
        self._robots = self._check.robots if self._check else {}
        self.tried += [each.commands for each in self._robots.values() if each.commands]
        self.outcomes = sum((each.outcomes for each in self._robots.values()), Counter[str]())

    @property
    def verdict(self) -> str | None:
        """None where the bag holds no decisions to compare with."""
        return self._check.findings.verdict if self._check else None

    def as_json(self) -> dict[str, Any]:
        return {
            "verdict": None,
            **(verdict.findings_as_json(self._check.findings) if self._check else {}),
            "goals": self.outcomes,
            "policies": [
                {"robot": name, "path": str(policy.path), "sha256": policy.sha256, "shadow": shadow}
                for name, policy, shadow in self._policies()
            ],
            "decisions": sum(each.count for each in self.tried)
            if self.compared
            else self._check and self._check.findings.counts["moves"].total(),
            "tried": [each.as_json() for each in self.tried],
            "losses": self.bag.losses(),
            "compared": self.compared,
        }

    def in_words(self) -> str:
        bag = self.bag
        lines = [f"{bag.path}: {bag.duration_s:,.1f} s{goals_in_words(self.outcomes)}."]
        lines += bag.losses()
        for name, policy, shadow in self._policies():
            ran = f"{tell(policy)}{' as a shadow' * shadow}"
            lines.append(f"{name or 'The robot'} ran {ran}.")
        for each in self.tried:
            policy, sensors = each.policy, f"the sensors of {each.robot or 'the robot'}"
            lines += [f"{tell(policy)}, on {sensors}:", *each.lines()]
        if self._check:
            lines += verdict.findings_in_words(self._check.findings, self.compared)
        return "\n".join(map(printable, lines))

    def _policies(self) -> Iterator[tuple[str, Policy, bool]]:
        """Each that a robot ran, and whether as a shadow."""
        for name, robot in self._robots.items():
            for repeater in (robot.own, robot.shadow):
                for policy in repeater.policies.values():
                    yield name, policy, repeater is robot.shadow

    def _named(self, robot: str | None) -> list[str]:
        known = sorted(self.bag.robots)
        if robot is None or not known:
            return known
        if robot.strip("/") not in known:
            raise UserError(f"{self.bag.path} has no robot {robot!r}. {suggest(robot, known)}")
        return [robot.strip("/")]


def goals_in_words(outcomes: Counter[str]) -> str:
    """Such as `, with 3 goals: 2 reached, 1 cancelled`."""
    if not (total := outcomes.total()):
        return ""
    each = ", ".join(f"{n:,} {name.replace('_', ' ')}" for name, n in outcomes.most_common())
    return f", with {total:,} goal{'s' * (total > 1)}: {each}"
