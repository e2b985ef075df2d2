"""Why a robot stopped, or cannot be armed, and what to do about it."""

from enum import IntEnum


class Reason(IntEnum):
    NONE = 0
    STARTED = 1
    EMERGENCY = 2
    EXITED = 3
    RIVAL = 4
    POSE_STALE = 5
    POSE_INVALID = 6
    POSE_FRAME = 7
    POSE_JUMPED = 8
    UNPLACED = 9
    UNFIXED = 10
    RANGE_SPENT = 11
    DRIVE_SILENT = 12
    DRIVE_CHANGED = 13
    VELOCITY_INVALID = 14
    FLOOR_LOST = 15
    OTHER_ROOM = 16
    WAITING = 17
    NO_ROOM = 18
    STRAYED = 19
    STUCK = 20
    MOVING = 21

    @property
    def text(self) -> str:
        return _TEXTS[self]


_TEXTS = {
    Reason.NONE: "Nothing is wrong.",
    Reason.STARTED: "The watchdog has just started.",
    Reason.EMERGENCY: "An emergency stop came. It holds until `icl-robot reset`.",
    Reason.EXITED: "The watchdog was told to exit.",
    Reason.RIVAL: "A second watchdog runs for this robot. Stop one of them.",
    Reason.POSE_STALE: (
        "Its pose is missing or late, or the stamp does not advance. Start its source, and check "
        "the topic with `icl-robot doctor`."
    ),
    Reason.POSE_INVALID: "Its pose is no finite position with a rotation. Mend its source.",
    Reason.POSE_FRAME: "Its pose is in another frame than the room. Set room.frame to the pose's.",
    Reason.POSE_JUMPED: "Its pose jumped. Check that the robot is where it believes.",
    Reason.UNPLACED: (
        "It does not know where it is. Stand it on its start cell, facing as the scenario says, "
        "and run `icl-robot arm --at-start`."
    ),
    Reason.UNFIXED: "AMCL has not told it where it is. Give AMCL an initial pose.",
    Reason.RANGE_SPENT: (
        "It has driven odometry_range_m on odometry alone. Check AMCL, or else stand it on its "
        "start cell and run `icl-robot arm --at-start`."
    ),
    Reason.DRIVE_SILENT: "Its drive node is silent. Start it, or lighten the computer's load.",
    Reason.DRIVE_CHANGED: "Its drive node restarted, or there are two. Keep one running.",
    Reason.VELOCITY_INVALID: (
        "Its drive asked for a velocity that is NaN or past the limit. Give the drive and the "
        "watchdog the same base settings."
    ),
    Reason.FLOOR_LOST: (
        "The floor does not answer in time. Check the network and ROS_DOMAIN_ID, and start "
        "`icl-robot floor`, or after a long outage restart it."
    ),
    Reason.OTHER_ROOM: (
        "The floor has other room settings, or only one of the two is a rehearsal. Use one "
        "scenario file everywhere."
    ),
    Reason.WAITING: "The floor waits for every robot to know its place and stand. See to the rest.",
    Reason.NO_ROOM: (
        "It is off the grid, or too near a wall or another robot. Stand it in the middle of a "
        "free cell."
    ),
    Reason.STRAYED: "It came near the edge of its cells. Check the pose, delay_s and the wheels.",
    Reason.STUCK: "It did not reach its cell in time. Clear its way, and check its motors.",
    Reason.MOVING: "It has not come to rest. Wait, and check that nothing else drives it.",
}
