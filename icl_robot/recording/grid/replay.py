"""Recomputes every decision in a game's bag, and reports those that differ from the record."""

from collections.abc import Sequence

from icl_robot.errors import UserError
from icl_robot.policy.file import Policy
from icl_robot.recording.grid.bag import Bag
from icl_robot.recording.grid.episode import RecordedEpisode
from icl_robot.recording.grid.robot_replay import RobotReplay
from icl_robot.recording.replay.findings import Finding, Findings
from icl_robot.recording.replay.moves import Moves
from icl_robot.recording.replay.policies import Policies


class Replay:
    """Reads the whole bag. A given policy that a robot did not run is compared with what it did."""

    def __init__(self, bag: Bag, given: Sequence[Policy] = ()):
        self.bag, self.findings = bag, Findings()
        policies, moves = Policies(bag.path, given), Moves(self.findings)
        robots: dict[str, RobotReplay] = {}
        for episode in bag.episodes():
            for name in episode.messages.keys() - robots.keys():
                robots[name] = RobotReplay(name, bag.starts[name], policies, moves, self.findings)
            self._note_gaps(episode)
            for name in sorted(filter(episode.involves, robots)):
                robots[name].follow(episode)
                if not given:
                    robots[name].follow_shadow(episode, bag.shadows[name])
        for robot in robots.values():
            robot.finish()
        moves.check()
        self.players = list(moves.players)
        self.compared = not all(player.own for player in self.players)
        self.people = sorted(name for name, robot in robots.items() if robot.unaided_moves)
        """Robots that moved and named no policy, as a person at the keyboard does."""
        for policy in given:
            if all(player.policy.sha256 != policy.sha256 for player in self.players):
                raise UserError(
                    f"{policy.path} was not used: no robot in {bag.path} that lacks a policy "
                    f"observes {policy.role.layout}. Give one policy for each role of its game."
                )
        if not self.findings.counts["moves"].total():
            raise UserError(
                f"{bag.path} holds no move by a robot that named its policy, so there is nothing "
                "to replay. Record <robot>/policy, <robot>/observation and <robot>/action."
            )

    def _note_gaps(self, episode: RecordedEpisode) -> None:
        if episode.skipped:
            where = Finding(episode.place, episode.run, episode.number, "", None, "")
            self.findings.note_lost_episodes(where, episode.skipped)
