"""A node for subscriptions that no executor serves, which their owner empties when it likes."""

from typing import Any

import rclpy


def polled_node(owner: Any, purpose: str) -> Any:
    """Hidden, in the owner's namespace. Give it topic names that the owner has resolved."""
    return rclpy.create_node(
        f"_{owner.get_name()}_{purpose}",
        namespace=owner.get_namespace(),
        context=owner.context,
        use_global_arguments=False,
        enable_rosout=False,
        start_parameter_services=False,
    )
