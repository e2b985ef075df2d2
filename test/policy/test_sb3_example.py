"""The example of docs/deploy.md."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from lidars import scan_of

from icl_robot import Mount, Readings, SensorController

EXAMPLE = Path(__file__).parents[2] / "examples/sb3_to_robot.py"


@pytest.mark.filterwarnings("ignore")
def test_the_wrapped_policy_drives_from_a_lidar_as_sb3_does_in_its_environment(cli, tmp_path):
    pytest.importorskip("stable_baselines3")
    example = runpy.run_path(str(EXAMPLE))
    model, normaliser = example["train"](1)
    # So that both clips come into play.
    weights = model.policy.action_net.weight.data
    weights *= 2 / weights.norm(dim=1, keepdim=True)
    normaliser.clip_obs = 1.5
    example["export"](model, normaliser, tmp_path)
    files = (tmp_path / name for name in ("model.onnx", "description.yaml"))
    assert cli("wrap", *files, "--out", tmp_path / "policy.onnx").exit_code == 0

    robot, room, actions = SensorController(tmp_path / "policy.onnx"), example["Room"](), []
    mount = Mount(-0.032, yaw_rad=np.pi)
    for seed in range(20):
        seen, _ = room.reset(seed=seed)
        robot.reset()
        for _ in range(3):
            action, _ = model.predict(normaliser.normalize_obs(seen), deterministic=True)
            pose, goal = (room.place.real, room.place.imag, room.yaw), room.goal
            scan = scan_of(pose, mount, "rplidar", posts=(), half_width=2)
            velocity = robot.step(Readings(scan, mount, pose, (goal.real, goal.imag, 0))).velocity
            assert velocity == pytest.approx((0.11 * action[0] + 0.11, 2 * action[1], 0), abs=0.03)
            seen, *_ = room.step(action)
            actions.append(action)
    assert 0.1 < np.mean(np.abs(actions) == 1) < 0.9
