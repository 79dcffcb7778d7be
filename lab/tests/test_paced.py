"""What the shipped menus do for each use of a link, in the simulator."""

import json
import subprocess
import tomllib
from pathlib import Path

import numpy as np
import pytest

from sadlab.engine import Engine, find_binary
from sadlab.paced.recipe import RECIPES
from sadlab.traces import DOWN, UP, Traces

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
@pytest.mark.parametrize("transfers", [[(UP, 2000), (DOWN, 4000)], [(DOWN, 10_000), (UP, 2000)]])
def test_a_transfer_that_turns_round_does_not_crawl(level, transfers):
    ways, times, now = [], [], 0
    for way, cells in [(UP, 3), (DOWN, 10), (UP, 1), *transfers]:
        ways.append(np.full(cells, way, np.int8))
        times.append(now + np.arange(cells, dtype=np.float32) / 3000)
        now = times[-1][-1] + 0.5
    direction = np.concatenate(ways)
    load = Traces(direction, np.concatenate(times), np.array([0, len(direction)]), np.zeros(1))
    defended = Engine("paced", level)(load, 0)
    assert defended.time[defended.real][-1] < 21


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
