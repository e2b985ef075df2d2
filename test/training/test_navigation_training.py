import pytest
import torch

import icl_robot
from icl_robot.evaluation.lineup import Lineup
from icl_robot.evaluation.score import score
from icl_robot.settings.shipped import find_config
from icl_robot.settings.training import load_config
from icl_robot.training.export import export
from icl_robot.training.muon import orthogonalised
from icl_robot.training.run import make_learner, train


def test_another_robots_size_and_limits_give_a_policy_that_it_runs_with_no_wrap(tmp_path):
    changes = [
        "game={name: navigation, robots: 1, episode_s: 30, trip_s: 15}",
        "game.map=blocks",
        "game.fill=[0, 0]",
        "game.size_m=7",
        "game.base={radius_m: 0.25, speed_m_s: 0.8, turn_rad_s: 1.5}",
        "network={name: lidar, width: 32, memory: 16}",
        "rule.learning_rate=0.01",
        "rule.discount=0.9",
        "rule.segment=10",
        "rule.minibatches=4",
        "boards=64",
        "score_episodes=2",
    ]
    learner = make_learner(load_config(find_config("navigate_turtlebot3"), changes, steps=50_000))
    train(learner, tmp_path)
    export(learner, {"policy": (path := tmp_path / "policy.onnx")})
    assert score(Lineup([str(path)]), 10).metrics["success_rate"] > 0.7

    robot, scan = icl_robot.SensorController(path), icl_robot.Scan([3.0] * 360, 0, 0.01745, 0.1, 8)
    assert robot.description.targets[0].clip == (0, 0.8)
    for side in (1, -1):
        robot.reset()
        readings = icl_robot.Readings(scan, icl_robot.Mount(), (0, 0, 0), (0, side, 0), (0, 0, 0))
        assert side * robot.step(readings).velocity.angular_rad_s > 0.3


@pytest.mark.parametrize("shape", [(20, 60), (60, 20)])
def test_muon_evens_out_a_steps_singular_values(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    values = torch.linalg.svdvals(orthogonalised(matrix * torch.logspace(0, -1, shape[1])))
    assert 0.6 < values.min() <= values.max() < 1.25
