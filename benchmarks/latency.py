"""Observation-to-action time through ROS: our agent beside the node that a user would write alone.

One probe plays the same Coin Game episodes against both, unpaced and in alternating blocks, and
times from just before it publishes an observation until it has the action. Two bare nodes on our
executor show where the time goes: `echo` answers at once, and `model` only calls `Controller.act`.
"""

import os
import subprocess
import sys
import time

import numpy as np
import psutil

import icl_robot
from icl_robot.settings.shipped import find_policy

BLOCKS, EPISODES = 40, 50


def plain_node():
    """rclpy.spin, typed messages, onnxruntime's defaults, the same model."""
    import onnxruntime
    import rclpy
    from std_msgs.msg import Float64MultiArray

    rclpy.init()
    node = rclpy.create_node("plain", namespace="plain")
    session = onnxruntime.InferenceSession(str(find_policy("coin_icl")))
    actions = node.create_publisher(Float64MultiArray, "action", 10)

    def on_observation(message):
        values = np.array(message.data[8:], np.float32)[None]
        action = session.run(None, {"observation": values})[0].argmax()
        actions.publish(Float64MultiArray(data=[1.0, *message.data[2:6], 0.0, float(action)]))

    node.create_subscription(Float64MultiArray, "observation", on_observation, 10)
    rclpy.spin(node)


def bare_node(name):
    import rclpy
    from std_msgs.msg import Float64MultiArray

    from icl_robot.ros.messages import PROMPT
    from icl_robot.ros.spinning import make_executor

    rclpy.init()
    node, executor = rclpy.create_node(name, namespace=name), make_executor()
    controller = icl_robot.Controller("coin_icl")
    actions, reply = node.create_publisher(Float64MultiArray, "action", 10), Float64MultiArray()

    def on_observation(message):
        reply.data = message.data[1:8]
        if name == "model":
            reply.data[6] = controller.act(message.data[8:])
        actions.publish(reply)

    node.create_subscription(Float64MultiArray, "observation", on_observation, PROMPT)
    executor.add_node(node)
    while True:
        executor.spin_once(timeout_sec=0.1)


def measure(children):
    import rclpy
    from std_msgs.msg import Float64MultiArray

    from icl_robot.games.coin.game import CoinGame, CoinOptions
    from icl_robot.ros.messages import ArrayPublisher
    from icl_robot.ros.spinning import make_executor
    from icl_robot.runtime.protocol import Observation, Status

    rclpy.init()
    node, executor, answers = rclpy.create_node("probe"), make_executor(), {}
    executor.add_node(node)

    def on_action(message):
        answers[int(message.data[3])] = time.perf_counter(), int(message.data[6])

    array_publishers = {name: ArrayPublisher(node, f"/{name}/observation") for name in children}
    for name in children:
        node.create_subscription(Float64MultiArray, f"/{name}/action", on_action, 10)
    game, numbers = CoinGame(CoinOptions()), iter(range(1, 10**9))

    def ask(name, episode, step):
        status, number = Status.MOVE if step < 10 else Status.ENDED, next(numbers)
        header = game.roles[0].layout_id, 1, episode, number, step, status, game.rewards()[0, 0]
        observation = Observation(*header, game.observe(0)[0])
        while number not in answers:  # again only until the two have found each other
            sent = time.perf_counter()
            array_publishers[name].send(observation)
            while number not in answers and time.perf_counter() < sent + 1:
                executor.spin_once(timeout_sec=1)
        received, action = answers.pop(number)
        return received - sent, action

    times = {name: [] for name in children}
    for block in range(BLOCKS + 1):
        for name in children:
            for episode in range(block * EPISODES, (block + 1) * EPISODES):
                game.seeded_reset(0, episode)
                for step in range(10):
                    seconds, action = ask(name, episode, step)
                    times[name] += [seconds] * (block > 0)  # the first block warms up
                    game.step(np.array([[action % 5, step % 4]]))  # the echo's is any number
                ask(name, episode, 10)
    figures = {name: 1e3 * np.percentile(each, [50, 99]) for name, each in times.items()}
    for name, (median, tail) in figures.items():
        print(f"{name:6} median {median:.3f} ms, p99 {tail:.3f} ms over {len(times[name])} moves")
    for name in ("ours", "model", "echo"):
        median, tail = figures["plain"] / figures[name]
        print(f"{name:6} is {median:.1f} and {tail:.1f} times lower than plain.")

    agent = psutil.Process(children["ours"].pid)
    torch = any("torch" in each.path for each in agent.memory_maps())
    megabytes, idle = agent.memory_info().rss / 1e6, agent.cpu_percent(10)
    print(f"Our agent: {megabytes:.0f} MB, {idle:.1f}% of a core when idle, torch loaded: {torch}")


if __name__ == "__main__":
    others = ("plain", "echo", "model")
    if sys.argv[1:] == ["plain"]:
        plain_node()
    elif sys.argv[1:]:
        bare_node(sys.argv[1])
    from node_processes import node_command, stop

    from icl_robot.ros.launching import claims
    from icl_robot.ros.launching.node_plan import NodePlan

    domain, claim = claims.claim_domain()
    claims.isolate(domain)
    del os.environ["FASTDDS_DEFAULT_PROFILES_FILE"]  # a robot has no simulation's profile
    agent = NodePlan("agent_node", "agent", "/ours", {"policy": "coin_icl", "remember": False})
    commands = {"ours": node_command(agent)}
    commands |= {name: [sys.executable, __file__, name] for name in others}
    nodes = {
        name: subprocess.Popen(words, stderr=subprocess.DEVNULL) for name, words in commands.items()
    }
    try:
        measure(nodes)
    finally:
        stop(list(nodes.values()))
