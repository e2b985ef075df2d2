"""Every use of rclpy's private API. test/ros/test_rclpy_internals.py fails if rclpy changes one."""

from typing import Any

import rclpy
from rclpy.lifecycle import LifecycleNodeMixin, TransitionCallbackReturn


def polled_node(owner: Any, purpose: str) -> Any:
    """A hidden node that no executor spins, for subscriptions that are read with `take_message`.

    It is in the owner's namespace but has no remappings, so give it resolved topic names.
    """
    return rclpy.create_node(
        f"_{owner.get_name()}_{purpose}",
        namespace=owner.get_namespace(),
        context=owner.context,
        use_global_arguments=False,
        enable_rosout=False,
        start_parameter_services=False,
    )


def take_message(subscription: Any) -> tuple[Any, dict[str, Any]] | None:
    """The oldest waiting message, as bytes if the subscription is raw, and its message info.

    The info has `source_timestamp` and `received_timestamp` in nanoseconds, and after Humble
    `publication_sequence_number`.
    """
    return subscription.handle.take_message(subscription.msg_type, subscription.raw) or None


class Lifecycle(LifecycleNodeMixin):
    """rclpy's lifecycle mixin with two bugs worked around. List it before the node's class."""

    def __init__(self) -> None:
        LifecycleNodeMixin.__init__(self, enable_communication_interface=True)

    def _LifecycleNodeMixin__change_state(self, transition_id: int) -> Any:
        """Before Kilted, rclpy ends the process on a request from the wrong state."""
        if all(transition_id != each[0] for each in self._state_machine.available_transitions):
            return TransitionCallbackReturn.FAILURE
        return super()._LifecycleNodeMixin__change_state(transition_id)

    def destroy_node(self) -> None:
        """rclpy leaks the state machine, which keeps the node in DDS and its files in /dev/shm."""
        self._state_machine.destroy_when_not_in_use()
        super().destroy_node()
