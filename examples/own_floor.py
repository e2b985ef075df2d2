"""A floor of one's own, from docs/protocol.md alone: it imports nothing of icl_robot.

One cart on a rail, whose partner stands still. Start an agent beside it, with the policy that
rendezvous.yaml trains:

    ros2 run icl_robot agent_node --ros-args -r __ns:=/cart -p policy:=runs/rendezvous/policy.onnx
"""

import random
import zlib

import rclpy
from rclpy.node import Node
from std_msgs.msg import Float64MultiArray

LAYOUT = zlib.crc32(b"cart:gap,way:stay,back,on")
MOVE, ENDED = 1, 2
EPISODES, MOVES = 5, 4


class Floor(Node):
    def __init__(self):
        super().__init__("own_floor")
        self.run, self.episode, self.number = random.getrandbits(48), 0, 0
        self.publisher = self.create_publisher(Float64MultiArray, "cart/observation", 10)
        self.create_subscription(Float64MultiArray, "cart/action", self.on_action, 10)
        self.create_timer(0.25, lambda: self.publisher.publish(self.message))  # until answered
        self.begin()

    def begin(self):
        self.gap, self.step = random.randint(-MOVES, MOVES), 0
        self.observe()

    def observe(self):
        self.number += 1
        status = ENDED if self.step == MOVES else MOVE
        reward = status == ENDED and self.gap == 0
        header = [1, LAYOUT, self.run, self.episode, self.number, self.step, status, reward]
        values = [self.gap, (self.gap > 0) - (self.gap < 0)]
        self.message = Float64MultiArray(data=[float(each) for each in header + values])
        self.message.layout.data_offset = len(header)
        self.publisher.publish(self.message)

    def on_action(self, message):
        _version, run, episode, _number, step, _goal, action = map(int, message.data)
        if (run, episode, step) != (self.run, self.episode, self.step):
            return  # repeated or stale
        if action == -1:  # the result has arrived
            print(f"episode {self.episode}: reward {int(self.gap == 0)}", flush=True)
            self.episode += 1
            self.begin()
        else:
            self.gap, self.step = self.gap - (0, -1, 1)[action], self.step + 1
            self.observe()


if __name__ == "__main__":
    rclpy.init()
    floor = Floor()
    while floor.episode < EPISODES:
        rclpy.spin_once(floor)
    floor.destroy_node()
    rclpy.shutdown()
