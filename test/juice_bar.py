"""The juice bar over ROS: a real floor and robot, with the surrogate or a scripted person."""

import time

import numpy as np
from std_msgs.msg import Empty, Float64MultiArray, String

from icl_robot.games.catalogue import make_game
from icl_robot.games.juiced.people import PEOPLE
from icl_robot.games.players import Turn
from icl_robot.policy.sampling import draw
from icl_robot.ros import messages
from icl_robot.ros.launching.plan import simulation
from icl_robot.ros.nodes.heartbeat import Heartbeat
from icl_robot.runtime.grid.responder import Responder
from icl_robot.runtime.protocol import Observation, Result
from icl_robot.settings.choice import game_of
from icl_robot.settings.scenario import LaunchRequest


class ScriptedPeople:
    """Scripted people who play the human in turn, an episode each."""

    def __init__(self, graph, game, names, rate_hz):
        self._game, self._people = game, [PEOPLE[name]() for name in names]
        self._responder = Responder(game.roles[0])
        self._actions = messages.ArrayPublisher(graph.node, "/sim/human/action")
        graph.listen(Float64MultiArray, "/sim/human/observation", self._receive)
        self._period_s, self._moved_s = 1 / rate_hz, 0.0
        self.heartbeat = Heartbeat(graph.node, "/sim/human/heartbeat")

    def _receive(self, message):
        if reply := self._responder.receive(Observation.unpack(*messages.contents(message))).reply:
            self._actions.send(reply)

    def move_if_due(self):
        if not self._responder.due or time.monotonic() < self._moved_s + self._period_s:
            return
        seen, _ = self._responder.due
        person = self._people[seen.episode % len(self._people)]
        if not seen.step:
            person.begin(self._game, 0)
        board, draws = np.zeros(1, int), np.array([draw(0, 0, seen.episode, seen.step)])
        action = person.act(Turn(board, seen.values[None], board, draws))[0]
        self._actions.send(self._responder.answer(int(action)))
        self._moved_s = time.monotonic()


def play(graph, episodes, rates_hz, people=(), scenario="juice_sim"):
    """(episodes, agents): how many right items each agent served, and the floor's results."""
    request = LaunchRequest(
        scenario=scenario, episodes=episodes, rates=rates_hz, keyboard=bool(people)
    )
    floor, *agents, _monitor = simulation(request)
    floor.parameters |= {"pause_s": 0.0, "followers": "[]"}
    game = make_game(game_of(scenario))
    results = graph.listen(String, "/sim/floor/results", lambda m: messages.from_text(Result, m))
    graph.start(floor)
    graph.meet(Float64MultiArray, "/sim/floor/heartbeat")
    for agent in reversed(agents):  # play begins when the human comes
        graph.start(agent)
        graph.meet(Empty, f"{agent.namespace}/heartbeat")
    humans = ScriptedPeople(graph, game, people, rates_hz[0]) if people else None

    def over():
        if humans:
            humans.move_if_due()
        return len(results) == episodes

    try:
        graph.wait(over, patience_s=60 + 3 * episodes * game.level.moves / rates_hz[0])
    finally:
        if humans:
            humans.heartbeat.stop()
    served = []
    for result in results:
        game.seeded_reset(0, result.episode)
        for agent, action in result.moves:
            game.move(agent, action)
        assert game.rewards()[0].tolist() == list(result.rewards)
        served.append(game.served[0].copy())
    return np.array(served), results
