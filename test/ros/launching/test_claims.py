import pytest

from icl_robot.errors import UserError
from icl_robot.ros.launching.claims import claim_domain, claim_floor


def test_a_namespace_holds_one_floor_however_long_its_name():
    domain, claim = claim_domain()
    stem = "/hall" * 30
    refused = pytest.raises(UserError, match="/a on ROS domain")
    with claim, claim_floor(f"{stem}/a", domain), claim_floor(f"{stem}/b", domain), refused:
        claim_floor(f"{stem}/a", domain)


@pytest.mark.parametrize("domain", ["lab", "-1", "233", "3.0"])
def test_a_domain_that_ros_cannot_use_is_named(monkeypatch, domain):
    monkeypatch.setenv("ROS_DOMAIN_ID", domain)
    with pytest.raises(UserError, match=f"ROS_DOMAIN_ID is '{domain}'"):
        claim_floor("/sim")
