"""Finds the policy files that a bag names. The hash decides; a path is only a place to look."""

import contextlib
import hashlib
from collections.abc import Sequence
from pathlib import Path

from icl_robot.errors import UserError
from icl_robot.policy.file import MAX_BYTES, Policy
from icl_robot.recording.bag.topics import POLICIES, printable
from icl_robot.runtime.protocol import Identity
from icl_robot.settings.files import read_bytes
from icl_robot.settings.shipped import share


def tell(policy: Policy) -> str:
    """Its path and the start of its hash. A bag's copy goes by the name that it ran under."""
    named = policy.path if policy.name == policy.path.name else policy.name
    return f"{named} ({policy.sha256[:12]})"


class Policies:
    def __init__(self, bag: Path, given: Sequence[Policy]):
        self._given = given
        self._bag = bag
        self._found = {policy.sha256: policy for policy in given}

    def for_robot(self, robot: str, identity: Identity, layout: int | None) -> Policy:
        """The robot's own policy, unless only other given policies fit its observations."""
        fitting = [policy for policy in self._given if policy.role.layout_id == layout]
        if fitting and all(policy.sha256 != identity.sha256 for policy in fitting):
            return fitting[0]
        if identity.sha256 not in self._found:
            self._found[identity.sha256] = self._search(robot, identity)
        return self._found[identity.sha256]

    def _search(self, robot: str, identity: Identity) -> Policy:
        named, sha256 = Path(identity.policy), identity.sha256
        folder = self._bag if self._bag.is_dir() else self._bag.parent
        nearby = [each / named.name for each in (self._bag, self._bag.parent, Path())]
        kept = sorted(folder.glob(f"{POLICIES}/*.onnx"), key=lambda each: each.stem != sha256)
        for path in [*kept, named, *nearby, *sorted((share() / "models").glob("*.onnx"))]:
            content = b""
            with contextlib.suppress(OSError, ValueError):
                if path.suffix == ".onnx" and path.is_file():
                    content = read_bytes(path, MAX_BYTES)
            if hashlib.sha256(content).hexdigest() == sha256:
                policy = Policy(content, path)
                policy.name = printable(named.name[-100:]) if path in kept else path.name
                return policy
        unfit = " No policy that you gave is made for its observations." * bool(self._given)
        raise UserError(
            f"{robot} ran {identity.policy[-500:]!r}, with the SHA-256 {identity.sha256[:12]!r}, "
            "and no file with that content is there, in or beside the bag, or among the shipped "
            f"ones.{unfit} Give that file with --policy."
        )
