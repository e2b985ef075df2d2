"""The floor: the game's rules, with each robot's move applied as it arrives."""

import time
from functools import partial

from std_msgs.msg import Empty, Float64MultiArray, Int64, String

from icl_robot.errors import UserError
from icl_robot.games.base import Game
from icl_robot.games.catalogue import make_game
from icl_robot.games.site import site_of
from icl_robot.ros import messages
from icl_robot.ros.base_node import SILENCE_S, BaseNode, Health
from icl_robot.ros.launching.claims import claim_floor
from icl_robot.ros.messages import LATCHED, NEWEST, PROMPT, STREAM, ArrayPublisher
from icl_robot.ros.nodes.markers import Markers
from icl_robot.ros.parameters import Parameters
from icl_robot.runtime.grid.clocked_floor import make_floor
from icl_robot.runtime.grid.floor import Floor, Outgoing, OutgoingObservation
from icl_robot.runtime.protocol import Action, FloorBeat, FloorInfo
from icl_robot.settings.nodes import HEARTBEAT_HZ, FloorSettings
from icl_robot.settings.robots import Room

PICTURE_HZ = 20.0


class Node(BaseNode):
    settings_type: type[FloorSettings] = FloorSettings

    def __init__(self) -> None:
        super().__init__("floor")
        self.settings = settings = Parameters(self, self.settings_type, self._change).settings
        self._claim = claim_floor(self.get_namespace())
        game = make_game(settings.game)
        self.floor = floor = self.make_floor(game)
        self._drawn: tuple[int, int, float] = (-1, -1, 0.0)
        self._observations = []
        for robot, agent in enumerate(floor.agents):
            self._observations.append(ArrayPublisher(self, f"{agent.name}/observation"))
            on_action, on_beat = partial(self._on_action, robot), partial(self._on_beat, robot)
            self.listen(Float64MultiArray, f"{agent.name}/action", on_action, PROMPT)
            self.create_subscription(Empty, f"{agent.name}/heartbeat", on_beat, NEWEST)
        for name in settings.followers:
            self.create_subscription(Int64, f"floor/seen/{name}", partial(self._on_seen, name), 1)
        self._results = self.create_publisher(String, "floor/results", STREAM)
        self._pictures = self.create_publisher(String, "floor/picture", 1)
        self._state = self.state_publisher("floor/state")
        self._heartbeat = ArrayPublisher(self, "floor/heartbeat", NEWEST)
        self.create_subscription(Float64MultiArray, "floor/heartbeat", self._on_floor, NEWEST)
        info = FloorInfo(
            run=floor.run,
            game=game.choice,
            robots=[agent.name for agent in floor.agents],
            seed=settings.seed,
            episodes=settings.episodes,
            scenario=settings.scenario,
            site=site_of(game),
        )
        self.create_publisher(String, "floor/info", LATCHED).publish(messages.to_text(info))
        self.every(1 / max(settings.refresh_hz, 4 * settings.tick_hz * game.joint), self._tick)
        self.every(1 / HEARTBEAT_HZ, self._beat)
        self.every(1 / PICTURE_HZ, self._draw)
        Markers(self, floor, self.room())

    def make_floor(self, game: Game) -> Floor:
        return make_floor(game, self.settings)

    def room(self) -> Room:
        """Where RViz draws the grid."""
        return Room(cell_m=1.0)

    def send(self, outgoing: Outgoing) -> None:
        for item in outgoing:
            if isinstance(item, OutgoingObservation):
                self._observations[item.robot].send(item.observation)
            else:
                self._results.publish(messages.to_text(item))

    def health(self) -> Health:
        floor, now, problems = self.floor, time.monotonic(), []
        if (absent := floor.absent(now)) and now - self._started_s > SILENCE_S:
            problems.append(
                f"Robots are silent: no heartbeat from {', '.join(absent)}. Start and activate an "
                f"agent node in each of those namespaces below {self.get_namespace()}."
            )
        problems += [
            f"Going on without the {name}, which is behind." for name in floor.followers.given_up
        ]
        rejected = {f"{reason} actions": count for reason, count in floor.rejected.items()}
        return Health(problems, {"episode": floor.episode, **rejected})

    def describe(self, robot: int, now: float) -> dict[str, object]:
        """A robot's part of `floor/state`."""
        floor, agent = self.floor, self.floor.agents[robot]
        role, moves = floor.game.roles[robot], [move for who, move in floor.moves if who == robot]
        state: dict[str, object] = {
            "present": agent.name not in floor.absent(now),
            "may_move": floor.playing and agent.can_act and not agent.busy,
            "step": agent.step,
            "last_move": role.action_space.describe(moves[-1]) if moves else "",
        }
        return state | {"goal": role.goals[agent.goal] if moves else ""} if role.goals else state

    def close(self) -> None:
        self.floor.game.close()

    def _change(self, settings: FloorSettings, names: set[str]) -> None:
        if names != {"closed_goals"}:
            raise UserError("Only closed_goals can change while the floor runs.")
        self.floor.close_goals(settings.closed_goals)

    def _on_action(self, robot: int, message: Float64MultiArray) -> None:
        try:
            action = Action.unpack(*messages.contents(message))
            self.send(self.floor.act(robot, action, time.monotonic()))
        except UserError:
            self.floor.rejected["unknown"] += 1
            raise

    def _on_beat(self, robot: int, _: Empty) -> None:
        self.floor.hear(robot, time.monotonic())

    def _on_seen(self, name: str, message: Int64) -> None:
        self.floor.followers.note(name, message.data)
        if not self.floor.playing:
            self._tick()

    def _tick(self) -> None:
        if not self.floor.playing and self.awaits_clock():
            return  # the agents wait for it too, so an episode could only time out
        now = time.monotonic()
        self.send(self.floor.tick(now))
        self.done = self.floor.finished(now)

    def _own_beat(self) -> FloorBeat:
        return FloorBeat(self.floor.run, round(1000 * (time.monotonic() - self._started_s)))

    def _beat(self) -> None:
        self._heartbeat.send(self._own_beat())

    def _on_floor(self, message: Float64MultiArray) -> None:
        """Of two floors on different machines, the newer one exits."""
        try:
            other, own = FloorBeat.unpack(*messages.contents(message)), self._own_beat()
        except UserError:
            return
        if other.run != own.run and other.age_ms > own.age_ms:
            raise UserError(
                f"A floor is already running in {self.get_namespace()}, on another machine. Stop "
                "it, or give this one another namespace or ROS_DOMAIN_ID."
            )

    def _draw(self) -> None:
        """When the board has changed, and once a second for new subscribers."""
        floor, now = self.floor, time.monotonic()
        shown = floor.episode, len(floor.moves)
        due = shown != self._drawn[:2] or now - self._drawn[2] > 1
        if not due:
            return
        if self._state.wanted:
            self._drawn = (*shown, now)
            self._publish_state(now)
        if (floor.playing or floor.episode) and self._pictures.get_subscription_count():
            self._drawn = (*shown, now)
            self._pictures.publish(messages.to_text(floor.game.picture()))

    def _publish_state(self, now: float) -> None:
        floor = self.floor
        own = {
            "episode": floor.episode,
            "playing": floor.playing,
            "closed_goals": floor.closed_goals,
        }
        robots = {agent.name: self.describe(robot, now) for robot, agent in enumerate(floor.agents)}
        doing = f"{'Playing' if floor.playing else 'Waiting to start'} episode {floor.episode}."
        self._state.publish({"floor": own, **robots}, " ".join([doing, *self.health().problems]))
