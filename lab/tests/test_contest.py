import json

import numpy as np
import pytest

from sadlab.catalogue import find_defense
from sadlab.cli import main
from sadlab.contest.costs import costs
from sadlab.contest.field import Row
from sadlab.defenses import RIVALS
from sadlab.defenses.rival import Knob, Needs, Rival
from sadlab.defenses.tuned import read_tuned
from sadlab.scoring import Guesses, Result
from sadlab.traces import Traces, offsets_of
from sadlab.tuning.search import Search
from sadlab.visits.open_world import alarms
from sadlab.visits.visiting import Price


@pytest.fixture
def run(tmp_path, capsys):
    """On small sites, each three times the size of the one before."""
    pages = tmp_path / "pages.jsonl"
    lines = [
        {"site": site, "requests": [[0, -1, 0, 9000 * 3**site, "script", 1]]} for site in range(6)
    ]
    pages.write_text("\n".join(map(json.dumps, lines)))

    def run(command, *flags):
        status = main([command, str(pages), "--sites=3", f"--cache={tmp_path / 'cache'}", *flags])
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return run


@pytest.fixture
def compare(run, tmp_path):
    def compare(*flags):
        sizes = ["--visits=12", "--test-visits=20", "--table-visits=30", "--most-visits=20"]
        printed = run("compare", f"--out={tmp_path}", "--format=json", *sizes, *flags)
        return json.loads(printed)["sections"][0] if printed.startswith("{") else printed

    return compare


class Bowl:
    """Costs and a leak whose best setting is known: a = 4 and b = 2 at a budget of 8 and 1/4."""

    rival = Rival("", print, Needs.NOTHING, {"a": Knob(1.0, 0.1, 50), "b": Knob(9.0, 0.1, 50)})

    def costs(self, setting):
        return np.log([setting["a"] * setting["b"], 1 / setting["a"]])

    def leak(self, setting, batches):
        return 0.1 / setting["b"] ** 0.5


def test_the_search_finds_the_least_leak_within_a_budget():
    best = Search(Bowl(), 0).best({"one": np.log([8, 1 / 4])}, 40)["one"]
    assert best == pytest.approx({"a": 4, "b": 2}, rel=0.1)


def test_tuning_leaves_out_the_measured_sites_and_names_what_it_found(needs_engine, run, tmp_path):
    flags = ["--defense=tamaraw-idle", "--level=light", "--steps=2"]
    assert "at least one page" in run("tune", *flags)
    printed = run("tune", *flags, "--leave-out=1", f"--out={tmp_path / 'tuned.json'}")
    setting = read_tuned(tmp_path / "tuned.json")["tamaraw-idle"]["light"]
    name = printed.split("--defense ")[1].strip()
    assert f"multiple={setting['multiple']}," in name and find_defense(name).name == name
    assert "no Rival with knobs" in run("tune", "--defense=buflo")


def test_every_shipped_setting_sets_all_of_its_rivals_knobs():
    for rival, levels in read_tuned().items():
        for level, setting in levels.items():
            assert setting.keys() == RIVALS[rival].knobs.keys()
            assert find_defense(f"{rival}@{level}").needs == RIVALS[rival].needs


def test_the_verdict_names_a_live_rival_that_wins_and_no_other():
    def row(name, data, time, right):
        guesses = Guesses(np.zeros(100, int), (np.arange(100) >= right).astype(int), np.ones(100))
        results = [Result("rates", guesses, guesses)]
        return Row(find_defense(name), Price(data, time, None), results, [])

    def verdict(*rivals):
        class Field:
            rows = (row("paced-standard", 1.3, 0.2, 10), *rivals)
            world = type("World", (), {"pages": range(100)})
            attacks, visits, test_visits, table_visits = (), 1, 1, 1

        return costs(Field()).figures()["tables"][1][1][1:]

    told, dearer = row("tamaraw", 1, 0.1, 2), row("cs-buflo", 1.3, 0.4, 2)
    assert verdict(told, dearer, row("palette", 1.33, 0.2, 20)) == [
        "Palette: 20.0%",
        "0.50",
        "0.50",
        "none",
    ]
    assert verdict(row("palette", 1.2, 0.2, 5))[-1] == "Palette"
    assert verdict(dearer, row("none", 0, 0, 98)) == ["-", "-", "-", "none"]


def test_precision_falls_with_the_base_rate():
    # Every watched visit is named rightly, and one other visit in a hundred looks the same.
    labels = np.int32([7] * 100 + [-1] * 1000)
    scores = np.float32([[0.9, 0.1]] * 110 + [[0.1, 0.9]] * 990)
    guesses = Guesses.of(labels, np.int32([7]), scores)
    common, rare = (alarms([Result("a", guesses, guesses)], rate)[1] for rate in (0.01, 0.001))
    assert (common.precision, common.recall) == pytest.approx((1 / 1.99, 1))
    assert rare.precision == pytest.approx(1 / 10.99)
    assert rare.interval[0] < rare.precision < rare.interval[1] and rare.false == 10


def test_the_open_worlds_attacker_is_not_chosen_by_its_luck_on_the_test():
    def guesses(false):
        scores = np.float32([[0.9, 0.1]] * (100 + false) + [[0.1, 0.9]] * (1000 - false))
        return Guesses.of(np.int32([7] * 100 + [-1] * 1000), np.int32([7]), scores)

    results = [Result("lucky", guesses(30), guesses(0)), Result("good", guesses(5), guesses(6))]
    attack, found = alarms(results, 0.001)
    assert (attack, found.false) == ("good", 6)


def test_the_page_has_each_defense_with_its_costs(needs_engine, compare, tmp_path):
    defenses = ["none", "paced-standard", "tamaraw-idle@standard"]
    flags = ["--attack=rates", "--attack=table", *(f"--defense={name}" for name in defenses)]
    plain, ours, rival = compare("--only=costs", *flags)["defenses"]
    assert plain["data"] == 0 and plain["accuracy"] == 1
    assert ours["data"] > 1 and ours["accuracy"] < 0.8 and len(ours["attacks"]) == 2
    assert rival["time"] > 0 and len(rival["attacks"]) == 1
    assert "![Accuracy, data and time](costs.png)" in (tmp_path / "defenses.md").read_text()


def test_the_open_world_tells_undefended_sites_from_the_others(compare):
    section = compare("--only=open-world", "--defense=none", "--attack=rates")
    assert "3 other sites" in section["text"][0]
    _, precision, recall, *_ = section["tables"][0][1]
    assert precision.startswith("100.0%") and float(recall[:-1]) > 90


def test_a_leak_in_captured_packets_passes_the_ceiling(needs_engine, compare, tmp_path):
    labels = np.tile(np.int32([0, 1, 2]), 40)
    lengths = 50 * (1 + labels)
    time = np.concatenate([np.arange(length, dtype=np.float32) / 100 for length in lengths])
    Traces(-np.ones(len(time), np.int8), time, offsets_of(lengths), labels).save(tmp_path / "a.npz")
    flags = ["--attack=table", "--attack=rates", f"--captured={tmp_path / 'a.npz'}"]
    section = compare("--only=learning", *flags)
    assert list(section["curves"]["table"]) == ["10", "30"]
    assert section["over_the_ceiling"] == ["rates, on captured packets"]
    assert "is for the learning curve" in compare("--only=costs", *flags)
