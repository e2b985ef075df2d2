"""The floor and the agents, joined by a network that loses, repeats and delays messages."""

import heapq
import math
import random
from collections import defaultdict

import numpy as np
import pytest
from made_policies import recurrent_policy

from icl_robot.errors import UserError
from icl_robot.games.catalogue import make_game
from icl_robot.policy.file import Policy
from icl_robot.runtime.controller import Controller
from icl_robot.runtime.grid.agent import Agent
from icl_robot.runtime.grid.clocked_floor import make_floor
from icl_robot.runtime.grid.floor import OutgoingObservation
from icl_robot.runtime.grid.rerun import rerun
from icl_robot.runtime.protocol import Action, Observation, Status
from icl_robot.settings.nodes import FloorSettings


@pytest.fixture
def policy(tmp_path):
    return recurrent_policy(tmp_path / "recurrent.onnx")


class World:
    def __init__(self, policy, seed=0, loss=0.0, delay_s=0.0, joint=False, **settings):
        self.policy, self.random, self.loss, self.delay_s = (
            policy,
            random.Random(seed),
            loss,
            delay_s,
        )
        self.joint, self.settings = joint, FloorSettings(game="coin", **settings)
        self.now, self.flying, self.results = 0.0, [], []
        self.observed, self.answers, self.estimator_updates = {}, defaultdict(dict), [[], []]
        self.restart_floor()
        self.agents = [self.new_agent(robot) for robot in range(2)]

    def restart_floor(self):
        game = make_game(self.settings.game)
        game.joint = self.joint
        self.floor = make_floor(game, self.settings)

    def new_agent(self, robot):
        return Agent(Controller(self.policy, robot=robot))

    def post(self, robot, message):
        for _ in range(1 + (self.random.random() < self.loss)):
            if message and self.random.random() >= self.loss:
                due = self.now + self.delay_s * self.random.random() ** 4
                heapq.heappush(self.flying, (due, self.random.random(), robot, message))

    def send(self, outgoing):
        for item in outgoing:
            if isinstance(item, OutgoingObservation):
                self.observed[item.observation.run, item.observation.number] = item.observation
                self.post(*item)
            else:
                self.results.append(item)

    def run(self, until):
        while not until():
            self.now += 0.02
            assert self.now < 2000
            self.send(self.floor.tick(self.now))
            while self.flying and self.flying[0][0] <= self.now:
                _, _, robot, message = heapq.heappop(self.flying)
                if isinstance(message, Action):
                    self.send(self.floor.act(robot, Action.unpack(*message.pack()), self.now))
                elif agent := self.agents[robot]:
                    self.post(robot, agent.receive(Observation.unpack(*message.pack())))
                    self.estimator_updates[robot] += agent.learn()
            for robot, agent in enumerate(self.agents):
                if agent:
                    self.floor.hear(robot, self.now)
                    if action := agent.decide():
                        answers = self.answers[action.run, action.episode, robot]
                        assert action.step not in answers, "the network ran twice for one move"
                        answers[action.step] = action
                        self.post(robot, action)
        return self

    def moves(self, episode, robot):
        return [action for agent, action in self.results[episode].moves if agent == robot]


@pytest.mark.parametrize("seed", range(6))
def test_lost_repeated_and_late_messages_change_no_decision_and_count_no_reward_twice(policy, seed):
    world = World(policy, seed, loss=0.25, delay_s=1.0, episodes=12, move_timeout_s=60)
    world.run(lambda: min(map(len, world.estimator_updates)) == 12 and not world.flying)
    assert world.floor.rejected["repeated"] > 0
    game = make_game(world.settings.game)
    for result in world.results:
        list(rerun(game, 0, result))
        assert (result.end, result.rewards) == ("ended", tuple(game.rewards()[0]))
        for robot in range(2):
            offline = Controller(policy, robot=robot)
            offline.reset(result.episode)
            answers = world.answers[result.run, result.episode, robot].values()
            seen = [world.observed[each.run, each.number].values for each in answers]
            assert world.moves(result.episode, robot) == [offline.act(each) for each in seen]
    for estimator_updates in world.estimator_updates:
        learned = sorted(
            (estimator_update.episode, estimator_update.reward)
            for estimator_update in estimator_updates
        )
        assert learned == [(result.episode, result.rewards[0]) for result in world.results]


def test_a_dead_robot_holds_up_nobody_and_rejoins(policy):
    world = World(policy)
    world.run(lambda: world.floor.agents[1].step == 3)
    world.agents[1] = None
    world.run(lambda: world.floor.agents[0].step == 10)
    assert world.now < 1
    world.run(lambda: len(world.results) == 2)
    world.agents[1] = world.new_agent(1)
    world.run(lambda: len(world.estimator_updates[1]) == 1)
    assert [result.end for result in world.results] == ["timed_out", "timed_out", "ended"]
    assert [estimator_update.episode for estimator_update in world.estimator_updates[0]] == [2]
    assert (world.results[-1].cut_short, world.results[-1].score.episodes) == (2, 1)


@pytest.mark.parametrize(("recurrent", "end"), [(True, "timed_out"), (False, "ended")])
def test_an_agent_restarted_in_mid_episode_sits_it_out_only_if_it_is_recurrent(
    policy, recurrent, end
):
    world = World(policy if recurrent else Policy.load("coin_icl"))
    world.run(lambda: world.floor.agents[1].step == 3)
    world.flying.clear()
    world.answers.clear()
    world.agents[1] = world.new_agent(1)
    world.run(lambda: len(world.results) == 2)
    assert [result.end for result in world.results] == [end, "ended"]


def test_agents_follow_a_restarted_floor_despite_late_messages_from_the_old_one(policy):
    world = World(policy, loss=0.1, delay_s=2.0, move_timeout_s=60)
    world.run(lambda: world.floor.episode == 1 and world.floor.agents[0].step == 5)
    world.restart_floor()
    world.run(lambda: len(world.results) == 3)
    assert [(each.episode, each.end) for each in world.results[1:]] == [(0, "ended"), (1, "ended")]


def test_an_unpaced_floor_takes_in_moves_on_their_way_but_waits_for_no_dead_robot(policy):
    floor = make_floor(make_game(policy.metadata.game), FloorSettings(game="coin", tick_hz=0))
    floor.hear(0, 0)
    floor.hear(1, 0)
    floor.tick(0)

    def move(robot, now):
        sent = floor.agents[robot].sent
        return [outgoing.robot for outgoing in floor.act(robot, Action(*sent[1:5], 0, 0), now)]

    assert (move(0, 0.001), move(1, 0.002)) == ([], [0, 1])
    assert (move(0, 0.03), move(0, 0.031), move(0, 0.032)) == ([0], [0], [0])


def test_a_person_may_think_for_as_long_as_their_heartbeat_lasts(policy):
    world = World(policy, people=["robot_0"])
    world.agents[0].decide = lambda: None
    assert not world.run(lambda: world.now > 60).results
    world.agents[0] = None
    assert world.run(lambda: world.results).now < 63


def test_a_clocked_floor_steps_on_without_a_slow_robot(policy):
    world = World(policy, joint=True, tick_hz=5, episodes=1)
    world.agents[1].decide = lambda: None
    world.run(lambda: world.results)
    assert world.now == pytest.approx(2, abs=0.2)
    assert world.moves(0, 1) == [policy.role.idle_action] * 10
    assert len(set(world.moves(0, 0))) > 1


def test_the_floor_waits_for_a_follower_between_episodes_until_a_deadline(policy):
    world = World(policy, followers=["recorder"])
    assert not world.run(lambda: world.now > 10).floor.playing
    world.floor.followers.note("recorder", 0)
    assert len(world.run(lambda: world.now > 16).results) == 9
    assert len(world.run(lambda: world.now > 25).results) > 9


def test_unknown_repeated_and_stale_actions_move_nothing(policy):
    world = World(policy)
    floor = world.run(lambda: world.floor.episode == 1 and world.floor.moves).floor
    agent_state, before = floor.agents[0], list(floor.moves)
    good = Action(floor.run, 1, agent_state.sent.number, agent_state.step, 0, 0)
    wrongs = [
        {"run": 1},
        {"episode": 0},
        {"number": 1},
        {"step": agent_state.step + 1},
        {"step": 0},
    ]
    for wrong in wrongs:
        floor.act(0, good._replace(**wrong), world.now)
    with pytest.raises(UserError, match="the actions are"):
        floor.act(0, good._replace(action=5), world.now)
    assert (floor.moves, floor.rejected) == (before, {"stale": 4, "repeated": 1})
    floor.act(0, good, world.now)
    assert floor.moves == [*before, (0, 0)]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data[:-1], "takes 99 values"),
        (lambda data: data[:5], "header"),
        (lambda data: np.r_[data[:20], math.nan, data[21:]], "nan in its field 'grid'"),
        (lambda data: np.r_[data[:72], 3, data[73:]], "3.0 in its field 'colour'"),
        (lambda data: np.r_[2, data[1:]], "protocol version"),
        (lambda data: np.r_[1, 5, data[2:]], "layout 5"),
        (lambda data: np.r_[data[:3], math.nan, data[4:]], "whole numbers"),
        (lambda data: np.r_[data[:6], 2, math.inf, data[8:]], "reward inf"),
    ],
)
def test_a_bad_observation_is_refused_and_the_next_good_one_is_answered(policy, spoil, message):
    agent, game = Agent(Controller(policy)), make_game(policy.metadata.game)
    game.seeded_reset(0, 0)
    good = Observation(policy.role.layout_id, 1, 0, 1, 0, Status.MOVE, 0.0, game.observe(0)[0])
    with pytest.raises(UserError, match=message):
        agent.receive(Observation.unpack(spoil(good.pack()[0]), 8))
    assert agent.decide() is None
    agent.receive(good)
    assert agent.decide().number == 1


def test_a_floor_that_numbers_each_episode_afresh_is_told_so(policy):
    agent, game = Agent(Controller(policy)), make_game(policy.metadata.game)
    game.seeded_reset(0, 0)
    last = Observation(policy.role.layout_id, 1, 3, 10, 9, Status.MOVE, 0.0, game.observe(0)[0])
    agent.receive(last)
    assert agent.receive(last._replace(number=9, step=8)) is None  # only late
    with pytest.raises(UserError, match="must rise through the whole run"):
        agent.receive(last._replace(episode=4, number=0, step=0))


@pytest.mark.parametrize("offset", [0, 7, 10])
def test_a_wrong_offset_is_quoted_as_it_was_sent(offset):
    with pytest.raises(UserError, match=f"9 elements and data_offset {offset},"):
        Observation.unpack([1.0] * 9, offset)


@pytest.mark.parametrize("data", [[], [1, 1, 0, 1, 0, 0, 0.5], [1, 1, 0, 1, 0, 0, math.nan]])
def test_a_garbled_action_is_refused(data):
    with pytest.raises(UserError, match="An action"):
        Action.unpack(data, 6)
