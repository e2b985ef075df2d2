import json
from pathlib import Path


def test_the_goals_of_a_warehouse_bag_of_the_first_release_are_confirmed(cli):
    bag = Path(__file__).parents[2] / "released" / "warehouse_bag"
    found = json.loads(cli("replay", bag, "--json").stdout)
    assert (found["verdict"], found["checked"]["goals"]["confirmed"]) == ("confirmed", 24)
