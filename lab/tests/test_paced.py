"""What the shipped menus do for each use of a link, in the simulator."""

import json
import subprocess
import tomllib
from pathlib import Path

import pytest

from sadlab.engine import find_binary
from sadlab.paced.recipe import RECIPES

pytestmark = pytest.mark.usefixtures("needs_engine")
levels = pytest.mark.parametrize("level", RECIPES)
MANIFEST = Path(__file__).parents[2] / "models" / "paced" / "manifest.toml"
QUICK_CIRCUIT = ["--circuit-delay=0.02,0", "--circuit-rate=25000,0", "--link-rate=50Mbit"]


def simulate(*arguments):
    return json.loads(subprocess.check_output([find_binary(), "simulate", "--json", *arguments]))


@levels
def test_the_shipped_menu_has_the_edges_that_training_lays_out(level):
    def edges(menu):
        return [
            (each["name"], each["choices"], [rule["to"] for rule in each.get("rules", [])])
            for each in menu["segments"]
        ]

    shipped = {each["level"]: each["menu"] for each in tomllib.loads(MANIFEST.read_text())["model"]}
    assert edges(shipped[level]) == edges(tomllib.loads(RECIPES[level].layout.menu().as_toml()))


@levels
@pytest.mark.parametrize("way", ["download", "upload"])
def test_a_large_transfer_fills_most_of_the_link_with_little_padding(level, way):
    cost = simulate(way, "--megabytes=100", f"--level={level}", *QUICK_CIRCUIT)
    assert cost["time"] < 0.5 and cost["data"] < 0.5


@levels
def test_a_consensus_arrives_within_artis_ten_seconds(level):
    cost = simulate("download", "--megabytes=1", "--circuits-alike", f"--level={level}")
    assert cost["defended"]["seconds"] < 7


@levels
@pytest.mark.parametrize("seconds", [180, 1800])
def test_a_player_keeps_up(level, seconds):
    cost = simulate("video", f"--seconds={seconds}", "--circuits-alike", f"--level={level}")
    assert cost["added_seconds"]["most"] < 4 and cost["data"] < 1


@pytest.mark.parametrize(("use", "most"), [("poll", 45e6), ("chat", 45e6), ("idle", 1e6)])
def test_an_hour_of_light_use_is_cheap(use, most):
    cost = simulate(use, "--seconds=3600", "--visits=4")
    assert cost["defended"]["bytes"] / cost["runs"] < most


def test_an_echo_is_little_later():
    assert simulate("chat", "--seconds=3600")["added_seconds"]["p90"] < 0.2
