"""Trains a TurtleBot3 to reach goals with Stable-Baselines3, and exports it for `icl-robot wrap`.

python examples/sb3_to_robot.py FOLDER [STEPS]
"""

import sys
from pathlib import Path

import gymnasium
import numpy as np
import torch
import yaml
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

BEAMS_RAD = np.radians(np.linspace(-90, 90, 5))
WALL_M, STEP_S = 2.0, 0.1


class Room(gymnasium.Env):
    """Stands for your own environment: a robot in an empty square room. Points are x + iy."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (9,), np.float64)
    action_space = gymnasium.spaces.Box(-1, 1, (2,))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.goal = self.np_random.uniform(-1.5, 1.5, (2, 2)) @ [1, 1j]
        self.yaw, self.action, self.steps = self.np_random.uniform(-np.pi, np.pi), (0, 0), 0
        return self.observe(), {}

    def step(self, action):
        linear, angular = 0.11 * action[0] + 0.11, 2 * action[1]
        before = abs(self.goal - self.place)
        self.place += STEP_S * linear * np.exp(1j * self.yaw)
        self.yaw, self.action, self.steps = self.yaw + STEP_S * angular, action, self.steps + 1
        distance, bearing = (observation := self.observe())[5:7]
        crashed = max(abs(self.place.real), abs(self.place.imag)) > WALL_M - 0.15
        reward = 10 * (before - distance) - 0.1 * abs(bearing) - 0.2 - 50 * crashed
        return observation, reward, bool(distance < 0.15 or crashed), self.steps >= 300, {}

    def observe(self):
        rays, place = np.exp(1j * (self.yaw + BEAMS_RAD)), self.place
        ranges = np.minimum(
            (WALL_M - np.sign(rays.real) * place.real) / np.abs(rays.real),
            (WALL_M - np.sign(rays.imag) * place.imag) / np.abs(rays.imag),
        )
        goal = (self.goal - place) * np.exp(-1j * self.yaw)
        return np.array([*ranges.clip(max=3), abs(goal), np.angle(goal), *self.action])


class Actor(torch.nn.Module):
    """The mean action. SB3 normalises before this and clips after it, outside the network."""

    def __init__(self, policy):
        super().__init__()
        self.policy = policy

    def forward(self, obs):
        return self.policy(obs, deterministic=True)[0]


def export(model, normaliser, folder):
    torch.onnx.export(
        Actor(model.policy), torch.zeros(1, 9), folder / "model.onnx", dynamo=False,
        input_names=["obs"], output_names=["action"], opset_version=17,
    )  # fmt: skip
    observation = {
        "terms": [
            {"source": "scan", "angles_deg": [-90, 90], "beams": 5, "max_m": 3},
            {"source": "goal_distance"},
            {"source": "goal_bearing"},
            {"source": "last_output", "clip": [-1, 1]},  # the environment saw it clipped
        ],
        "mean": normaliser.obs_rms.mean.tolist(),
        "std": np.sqrt(normaliser.obs_rms.var + normaliser.epsilon).tolist(),
        "clip": [-normaliser.clip_obs, normaliser.clip_obs],
    }
    action = [  # each clip is the action space's -1 to 1, after the scaling
        {"target": "linear.x", "scale": 0.11, "offset": 0.11, "clip": [0, 0.22]},
        {"target": "angular.z", "scale": 2, "clip": [-2, 2]},
    ]
    description = {
        "rate_hz": 1 / STEP_S,
        "goal_tolerance_m": 0.2,
        "inputs": {"obs": observation},
        "outputs": {"action": action},
    }
    text = yaml.safe_dump(description, sort_keys=False, default_flow_style=None)
    (folder / "description.yaml").write_text(text)


def train(steps):
    env = VecNormalize(make_vec_env(Room, n_envs=8, seed=0))
    options = {"n_steps": 128, "batch_size": 256, "gamma": 0.95, "learning_rate": 1e-3}
    return PPO("MlpPolicy", env, seed=0, device="cpu", **options).learn(steps), env


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True)
    export(*train(int(sys.argv[2]) if sys.argv[2:] else 50_000), folder)
    print(f"Wrote model.onnx and description.yaml in {folder}")
