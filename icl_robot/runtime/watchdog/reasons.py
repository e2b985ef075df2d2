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
    POSE_FROZEN = 22
    SLIPPING = 23
    UNCERTAIN = 24
    POSE_TILTED = 25
    COARSE_STAMPS = 26
    SCAN_STALE = 27
    SCAN_INVALID = 28
    NO_MOUNT = 29
    OBSTACLE = 30
    BLIND = 31
    TELEOP = 32

    @property
    def text(self) -> str:
        return _TEXTS[self]


GAPS = frozenset(
    Reason[name]
    for name in ("POSE_STALE", "SCAN_STALE", "SCAN_INVALID", "DRIVE_SILENT", "FLOOR_LOST")
)
"""Stale inputs. These hold a robot still, and disarm it only if they last for `outage_s`."""
IN_THE_WAY = frozenset((Reason.OBSTACLE, Reason.BLIND))
"""These reduce the velocity, and disarm a robot only if they block it for `obstacle_s`."""

_TEXTS = {
    Reason.NONE: "Nothing is wrong.",
    Reason.STARTED: "The watchdog has not been armed since it started.",
    Reason.EMERGENCY: "An emergency stop is latched until `icl-robot reset`.",
    Reason.EXITED: "The watchdog was told to exit.",
    Reason.RIVAL: "A second watchdog runs for this robot. Stop one of them.",
    Reason.POSE_STALE: (
        "Its pose is missing or late, or the stamp does not advance. Start its source, and check "
        "the topic with `icl-robot doctor`."
    ),
    Reason.POSE_INVALID: "Its pose is not finite, or has an invalid quaternion. Fix its source.",
    Reason.POSE_FRAME: "Its pose is not in the room's frame. Set room.frame to its frame_id.",
    Reason.POSE_JUMPED: "Its pose jumped. Check its localisation.",
    Reason.UNPLACED: (
        "It is not localised. Place it on its start cell, facing as the scenario says, and run "
        "`icl-robot arm --at-start` with its name."
    ),
    Reason.UNFIXED: "AMCL has not published its pose yet. Give AMCL an initial pose.",
    Reason.RANGE_SPENT: (
        "Its odometry may have drifted by more than pose_error_m. Check AMCL, or place the robot "
        "on its start cell and run `icl-robot arm --at-start` with its name. To go farther on "
        "odometry alone, use larger cells and a larger pose_error_m."
    ),
    Reason.DRIVE_SILENT: ("Its drive or agent is silent. Start that node, or reduce the CPU load."),
    Reason.DRIVE_CHANGED: "Its drive or agent restarted, or there are two. Keep one running.",
    Reason.VELOCITY_INVALID: (
        "Its drive or agent asked for a velocity that is NaN or over the limit. Give that node "
        "and the watchdog the same base settings."
    ),
    Reason.FLOOR_LOST: (
        "The floor does not answer in time. Check the network and ROS_DOMAIN_ID, and start "
        "`icl-robot floor`, or after a long outage restart it."
    ),
    Reason.OTHER_ROOM: (
        "The floor and the robot have different room settings, or only one of them is a "
        "rehearsal. Use one scenario file everywhere."
    ),
    Reason.WAITING: (
        "The floor is waiting until every robot is localised and at rest. Check the other robots."
    ),
    Reason.NO_ROOM: (
        "It is off the grid, or too near a wall or another robot. Place it in the middle of a "
        "free cell."
    ),
    Reason.STRAYED: "It came near the edge of its cells. Check the pose, delay_s and the wheels.",
    Reason.STUCK: "It did not reach its cell in time. Clear its way, and check its motors.",
    Reason.MOVING: "It has not come to rest. Wait, and check that nothing else drives it.",
    Reason.POSE_FROZEN: (
        "Its pose did not follow the commanded velocity. Check that the motors are on, that "
        "nothing blocks it, and that its encoders work or its mocap body is in view."
    ),
    Reason.SLIPPING: (
        "Its wheels turned, but its scan shows that it stood still. Remove any obstacle below "
        "the lidar, and check that the scan is live."
    ),
    Reason.UNCERTAIN: (
        "AMCL reports a standard deviation above pose_error_m, or above 0.3 rad in heading. Give "
        "it a better initial pose and let it converge, or use larger cells and a larger "
        "pose_error_m."
    ),
    Reason.POSE_TILTED: (
        "Its pose is not that of an upright robot on the floor. If the tracker is Y-up, as "
        "OptiTrack is by default, set it to Z-up. For a tall robot, raise height_m under base."
    ),
    Reason.COARSE_STAMPS: (
        "Its pose or scan is stamped in whole seconds, so its age is unknown. Have the driver "
        "fill in the nanoseconds."
    ),
    Reason.SCAN_STALE: (
        "Its scan is missing or late. Start the lidar's driver, on the same clock as the "
        "odometry's. If the robot has no lidar, set `lidar: false` under base."
    ),
    Reason.SCAN_INVALID: (
        "Its scan has no valid range. Check that the lidar spins, is not covered, and has "
        "something within its range."
    ),
    Reason.NO_MOUNT: (
        "Its lidar's mount is unknown. Publish it on TF, or set scan_pose under base."
    ),
    Reason.OBSTACLE: (
        "An obstacle is in its way. Remove the obstacle, or if the lidar sees the robot's own "
        "parts, set scan_self_m under base."
    ),
    Reason.TELEOP: "An operator drove it through cmd_vel_teleop.",
    Reason.BLIND: "It was asked to move where its lidar cannot see. Turn it to face that way.",
}
