"""Plays the real floor and agents in one process, and writes what they say into bags."""

from collections import deque
from typing import Any, NamedTuple

import numpy as np
from rosbags import rosbag2
from rosbags.typesys import Stores, get_typestore

from icl_robot.games.catalogue import make_game
from icl_robot.recording.bag.metadata import Topic
from icl_robot.recording.bag.topics import ARRAY, STATUSES, TEXT
from icl_robot.recording.bag.writer import BagWriter
from icl_robot.runtime.controller import Controller
from icl_robot.runtime.grid.agent import Agent, GridShadow
from icl_robot.runtime.grid.clocked_floor import make_floor
from icl_robot.runtime.grid.floor import OutgoingObservation
from icl_robot.runtime.protocol import EstimatorUpdate, Extra, FloorInfo
from icl_robot.settings.base import Settings
from icl_robot.settings.choice import Choice
from icl_robot.settings.nodes import FloorSettings

STORE = get_typestore(Stores.ROS2_JAZZY)
START_NS, GAP_NS = 1_700_000_000 * 10**9, 1_000_000


class Said(NamedTuple):
    topic: str
    content: Any


class Status(NamedTuple):
    name: str
    message: str


class Run:
    """`said` grows as it plays. A message is a millisecond after the one before."""

    def __init__(self, policies, game="coin", seed=3, loss=0.0, **rules):
        self.said = []
        self._policies, self._seed, self._loss, self._rules = policies, seed, loss, rules
        self._game = Choice.model_validate(game)
        self._rng, self._now_s = np.random.default_rng(seed), 0.0
        self.agents = {}
        for robot in range(len(policies)):
            self.start_agent(robot)
        self.start_floor()

    def start_agent(self, robot):
        self.agents[robot] = Agent(Controller(self._policies[robot], self._seed, robot))
        self._say(robot, "policy", self.agents[robot].controller.identity())

    def start_shadow(self, robot, policy):
        controller = Controller(policy, self._seed, robot)
        self.agents[robot].shadow = GridShadow(controller)
        self._say(robot, "shadow_policy", controller.identity())
        return self

    def reset_estimator(self, robot):
        self.agents[robot].controller.forget()
        self._say(robot, "policy", self.agents[robot].controller.identity())

    def start_floor(self):
        game = make_game(self._game)
        self.floor = make_floor(
            game, FloorSettings(game=self._game, seed=self._seed, **self._rules)
        )
        self._mail = deque()
        names = [agent.name for agent in self.floor.agents]
        info = FloorInfo(
            run=self.floor.run, game=game.choice, robots=names, seed=self._seed, episodes=0
        )
        self.said.append(Said("/sim/floor/info", info))

    def play(self, episodes, moves=0):
        """Until the floor has played so many episodes and moves, or all is said of the last."""
        floor = self.floor
        floor.settings = floor.settings.model_copy(update={"episodes": episodes + bool(moves)})
        while not floor.finished(self._now_s):
            if moves and floor.playing and (floor.episode, len(floor.moves)) >= (episodes, moves):
                break
            if self._mail:
                self._deliver(*self._mail.popleft())
            else:
                self._now_s += 0.1
                for robot in self.agents:
                    floor.hear(robot, self._now_s)
                self._post(floor.tick(self._now_s))
        return self

    def _post(self, outgoing):
        for item in outgoing:
            if isinstance(item, OutgoingObservation):
                self._say(item.robot, "observation", item.observation)
                if self._rng.random() >= self._loss:
                    self._mail.append(item)
            else:
                self.said.append(Said("/sim/floor/results", item))

    def _deliver(self, robot, observation):
        agent = self.agents[robot]
        reply = agent.receive(observation)
        if identity := agent.renewed_identity(observation.run):
            self._say(robot, "policy", identity)
        if not (action := reply or agent.decide()):
            return
        self._say(robot, "action", action)
        if followed := not reply and agent.follow():
            self._say(robot, "shadow_action", followed)
        for name, values in () if reply else agent.controller.episode.extras.items():
            self._say(robot, f"outputs/{name}", Extra(*action[:3], values))
        for estimator_update in agent.learn():
            self._say(robot, "estimator", estimator_update)
        if self._rng.random() >= self._loss:
            self._post(self.floor.act(robot, action, self._now_s))

    def _say(self, robot, ending, content):
        self.said.append(Said(f"/sim/robot_{robot}/{ending}", content))


def whole_episodes(bag):
    return [episode.number for episode in bag.episodes() if episode.result]


def encode(content):
    """The type and the CDR of a message. A pair of those is passed as it is."""
    types = STORE.types
    if type(content) is tuple:
        return content
    if isinstance(content, Settings):
        kind, message = TEXT, types[TEXT](content.model_dump_json())
    elif isinstance(content, EstimatorUpdate | Status):
        status, pair = (types[f"diagnostic_msgs/msg/{n}"] for n in ("DiagnosticStatus", "KeyValue"))
        if isinstance(content, Status):
            statuses = [status(1, *content, "", [pair(*content)])]
        else:
            statuses = [
                status(0, name, "OK", "", [pair(key, str(value)) for key, value in row.items()])
                for name, row in content.pack()
            ]
        header = types["std_msgs/msg/Header"](types["builtin_interfaces/msg/Time"](0, 0), "")
        kind, message = STATUSES, types[STATUSES](header, statuses)
    else:
        data, offset = content.pack()
        layout = types["std_msgs/msg/MultiArrayLayout"]([], offset)
        kind, message = ARRAY, types[ARRAY](layout, np.array(data, np.float64))
    return kind, bytes(STORE.serialize_cdr(message, kind))


def write_bag(folder, said, after_each=lambda writer, item: None):
    writer, topics = BagWriter(folder), {}
    for index, item in enumerate(said):
        kind, data = encode(item.content)
        if item.topic not in topics:
            definition, _ = STORE.generate_msgdef(kind, ros_version=2)
            topics[item.topic] = Topic(item.topic, kind, definition)
        writer.write(topics[item.topic], data, *[START_NS + index * GAP_NS] * 2)
        after_each(writer, item)
    writer.close()
    return folder


def write_synced(folder, said):
    """Syncs after each result. Returns the file, and its size at each sync."""
    file, sizes = folder / f"{folder.name}_0.mcap", []

    def sync(writer, item):
        if item.topic.endswith("results"):
            writer.sync()
            sizes.append(file.stat().st_size)

    write_bag(folder, said, sync)
    return file, sizes


def write_with_rosbags(folder, said, storage="MCAP", compression=None):
    writer = rosbag2.Writer(folder, version=9, storage_plugin=rosbag2.StoragePlugin[storage])
    if compression:
        writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    connections = {}
    with writer:
        for index, (topic, content) in enumerate(said):
            kind, data = encode(content)
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=STORE)
            writer.write(connections[topic], START_NS + index * GAP_NS, data)
    return folder


def where(said, ending, **fields):
    """The indices of the messages on a topic that have these values."""
    return [
        index
        for index, (topic, content) in enumerate(said)
        if topic.endswith(ending)
        and all(getattr(content, name) == value for name, value in fields.items())
    ]


def without(said, indices):
    dropped = set(indices)
    return [item for index, item in enumerate(said) if index not in dropped]


def altered(said, index, **changes):
    topic, content = said[index]
    new = content.model_copy(update=changes) if isinstance(content, Settings) else None
    return [*said[:index], Said(topic, new or content._replace(**changes)), *said[index + 1 :]]
