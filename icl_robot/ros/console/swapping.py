"""Asks one robot's agent to change its policy, and waits for the outcome."""

import time
from collections.abc import Callable

import rclpy  # noqa: F401  (first, so that a missing ROS is named as such)
from std_msgs.msg import String

from icl_robot.errors import RunError, UserError, suggest
from icl_robot.ros import messages
from icl_robot.ros.console.client_node import ClientNode, connect
from icl_robot.ros.launching.claims import users_domain
from icl_robot.ros.launching.node_plan import absolute
from icl_robot.ros.messages import PROMPT
from icl_robot.runtime.protocol import new_run
from icl_robot.runtime.swapping.protocol import REPLY, REQUEST, SwapReply, SwapRequest
from icl_robot.settings.nodes import is_ros_name

PATIENCE_S = 8.0
REPEAT_S = 0.1


def swap(
    name: str, policy: str | None, shadow: bool, namespace: str | None, tell: Callable[[str], None]
) -> None:
    """With no policy it rolls back. Raises RunError unless the robot has confirmed."""
    if not is_ros_name(name):
        raise UserError(
            f"{name!r} is not a valid robot name. Give the name first, and then any policy."
        )
    with connect("swap", absolute(namespace), until_exit=True) as client:
        reply = ask(client, name, SwapRequest(id=new_run() + 1, policy=policy, shadow=shadow), tell)
    if reply.state == "refused":
        raise RunError(f"{name} refused, and goes on as before. {reply.text}")
    if reply.state == "unstored":
        raise RunError(f"{name}: {reply.text}")
    tell(f"{name}: {reply.text}")


def ask(
    client: ClientNode, name: str, request: SwapRequest, tell: Callable[[str], None]
) -> SwapReply:
    """The robot's final reply. `tell` is called for any stage that takes over 2 s."""
    node, replies = client.node, list[SwapReply]()

    def on_reply(message: String) -> None:
        if (reply := messages.from_text(SwapReply, message)).id == request.id:
            replies.append(reply)

    # Best effort, so that no request is delivered after its sender has given up.
    requests = node.create_publisher(String, f"{name}/{REQUEST}", PROMPT)
    subscription = node.create_subscription(String, f"{name}/{REPLY}", on_reply, PROMPT)
    text, since_s, heard_s, told = "", 0.0, time.monotonic(), set()
    try:
        while (now := time.monotonic()) - heard_s < PATIENCE_S:
            requests.publish(messages.to_text(request))
            client.wait(lambda: replies and replies[-1].state != "working", REPEAT_S)
            if not replies:
                continue
            reply, heard_s = replies[-1], now
            replies.clear()
            if reply.state != "working":
                return reply
            if reply.text != text:
                text, since_s = reply.text, now
            elif now - since_s > 2 and text not in told:
                told.add(text)
                tell(f"{name}: {text}")
    finally:
        node.destroy_publisher(requests)
        node.destroy_subscription(subscription)
    if text:
        raise RunError(f"{name} stopped answering. `icl-robot status` shows which policy it runs.")
    here = node.get_namespace()
    others = {
        space.rpartition("/")[2]
        for each, space in node.get_node_names_and_namespaces()
        if each == "agent" and (space.rpartition("/")[0] or "/") == here
    } - {name}
    hint = suggest(name, others) if others else "Check --namespace and the network."
    raise RunError(
        f"No agent of {name} answers in {here} with ROS_DOMAIN_ID {users_domain()}. {hint}"
    )
