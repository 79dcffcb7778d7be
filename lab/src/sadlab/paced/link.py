"""A fast copy of the engine's `paced` link under the dependent replay, for training alone.

Time is counted in the engine's ticks. Figures come from `sad-pt simulate`, never from here, and a
test holds the two to the same costs.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numba import njit
from numpy.typing import NDArray

from sadlab.paced.loads import Scenario
from sadlab.paced.recipe import (
    BRIDGE_LONE,
    BRIDGE_START,
    CLIENT_LONE,
    CLIENT_START,
    RATES,
    STOP,
    Recipe,
    longest_ms,
)
from sadlab.traces import UP, offsets_of

TICKS = 200
CIRCUIT_RTT = 0.4
LONE_GAP = 3 * TICKS // 2
TAIL_CAP = 30 * TICKS
QUEUE_FRAMES = 512
OPENING_UP_RATE = 40
OBSERVED = 14
FORESEEN = 9
MAX_SYMBOLS = 256
# News in flight is kept by its tick modulo this, which bounds the one-way delay.
RING = 32
NEVER = 1e9
# A tor sender, roughly: its rate doubles each round trip until this many cells queue. From then on
# it grows by so many cells a second, each second, and falls to the link's rate behind a queue.
TOR_QUEUE, TOR_FIRST_RATE, TOR_GROWTH = 190, 310.0, 150.0
_RATES_AND_TICKS = np.array([(*pair, longest_ms(*pair) * TICKS // 1000) for pair in RATES])

# One end: index 0 is the client and its upstream cells, 1 the bridge and its downstream ones.
_END = np.dtype(
    [(name, "i8") for name in ("first", "stop", "released", "sent", "rate", "carry")]
    + [(name, "i8") for name in ("frames", "real", "real_in_episode", "last_real")]
    + [("ready", "f8"), ("offered", "f8"), ("allowance", "f8"), ("slow_start", "?")]
    + [("flight", "i4", (RING, 3))]
)
_LINK = np.dtype(
    [(name, "i8") for name in ("tick", "one_way", "capacity", "visible_queue", "dummies")]
    + [(name, "i8") for name in ("began", "boundary", "segment", "rates", "pick", "observed_at")]
    + [(name, "i8") for name in ("last_busy", "up_queue", "unannounced", "symbols", "all_frames")]
    + [(name, "f8") for name in ("delay", "start", "page_began", "frames_before_page")]
)
# What `flight` holds: frames, real frames, and the client's queue or the bridge's pace.
_FRAMES, _REAL, _CONTROL = 0, 1, 2
_NO_CONTROL, _END_OF_EPISODE, _OPEN = -1, -2, 1 << 20

# Nothing here allocates, and counting references would take most of the time.
_F = TypeVar("_F")
_BARE: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
_compiled: Callable[[_F], _F] = njit(cache=True, **_BARE)
_inlined: Callable[[_F], _F] = njit(forceinline=True, **_BARE)


class Cells(NamedTuple):
    """Every scenario's upstream cells, then its downstream ones, end to end."""

    time: NDArray[np.float32]
    # As an index into these same arrays, or -1.
    cause: NDArray[np.int32]
    offsets: NDArray[np.int64]
    delay: NDArray[np.float32]

    @staticmethod
    def of(scenarios: Sequence[Scenario]) -> "Cells":
        times, causes, first = [], [], 0
        for scenario in scenarios:
            is_up, time = scenario.load.direction == UP, scenario.load.time
            up, down = time[is_up], time[~is_up]
            downs_before = np.cumsum(~is_up)[is_up]
            ups_before = np.searchsorted(up, down - CIRCUIT_RTT, side="right")
            times += [up, down]
            causes.append(np.where(downs_before > 0, first + len(up) + downs_before - 1, -1))
            causes.append(np.where(ups_before > 0, first + ups_before - 1, -1))
            first += len(time)
        ticks = np.concatenate(times) * np.float32(TICKS) + np.float32(RING)
        offsets = offsets_of([len(lane) for lane in times])
        return Cells(ticks, np.concatenate(causes, dtype=np.int32), offsets, np.zeros_like(ticks))


class Step(NamedTuple):
    """Where each link stands at its next pick, or at its end."""

    finished: NDArray[np.bool_]
    observation: NDArray[np.float32]
    # What is still to come of the load. Only the critic sees it.
    foresight: NDArray[np.float32]


class Links:
    """One link for each of the `chosen` scenarios, which must all differ."""

    def __init__(
        self, scenarios: Sequence[Scenario], cells: Cells, chosen: NDArray[np.int64], recipe: Recipe
    ) -> None:
        self.cells, self.opening = cells, recipe.opening
        self.segments = np.array(recipe.segments_ms) * TICKS // 1000
        self.ends = np.zeros((len(chosen), 2), _END)
        self.ends["first"] = self.ends["released"] = cells.offsets[:-1].reshape(-1, 2)[chosen]
        self.ends["sent"] = self.ends["first"]
        self.ends["stop"] = cells.offsets[1:].reshape(-1, 2)[chosen]
        self.ends["last_real"] = -LONE_GAP
        self.ends["ready"] = NEVER
        self.ends["flight"][..., _CONTROL] = _NO_CONTROL
        picked = [scenarios[index] for index in chosen]
        self.state = np.zeros(len(chosen), _LINK)
        self.state["one_way"] = [max(1, round(s.link_rtt / 2 * TICKS)) for s in picked]
        self.state["capacity"] = [s.capacity for s in picked]
        self.state["visible_queue"] = [s.visible_queue for s in picked]
        self.state["start"] = [s.load.start * TICKS + RING for s in picked]
        self.ends["offered"] = [[TOR_FIRST_RATE * s.backs_off] for s in picked]
        self.ends["allowance"] = [[1 if s.backs_off else NEVER] for s in picked]
        self.ends["slow_start"] = True
        self.state["boundary"] = self.state["page_began"] = -1
        # Each symbol's code, tick, and the frames sent before it.
        self.symbols = np.zeros((len(chosen), MAX_SYMBOLS, 3), np.float32)

    def advance(self, which: NDArray[np.int64], picks: NDArray[np.int64] | None) -> Step:
        """Runs links to their next pick. One of `len(RATES)` is a stop; None begins the load."""
        step = Step(
            np.zeros(len(which), np.bool_),
            np.zeros((len(which), OBSERVED), np.float32),
            np.zeros((len(which), FORESEEN), np.float32),
        )
        given = np.full(len(which), -1) if picks is None else picks
        plan = (_RATES_AND_TICKS, self.segments, self.opening)
        _advance(self.state, self.ends, self.symbols, self.cells, plan, which, given, step)
        return step


@_compiled
def _advance(
    links: Any, ends: Any, symbols: Any, cells: Any, plan: Any, which: Any, picks: Any, step: Any
) -> None:
    time, cause, _, delay = cells
    rates, segments, opening = plan
    for row, index in enumerate(which):
        link, client, bridge, log = links[index], ends[index, 0], ends[index, 1], symbols[index]
        if picks[row] >= 0:
            forced = link.tick - link.last_busy >= TAIL_CAP
            link.pick = STOP if forced or picks[row] == len(rates) else picks[row]
            _note(link, log, link.pick)
        while True:
            link.tick += 1
            if client.offered:
                _offer(client)
                _offer(bridge)
            if client.ready <= link.tick or client.ready == NEVER:
                _release(client, bridge, 0, link.tick, time, cause, delay)
            _client_tick(link, client, bridge, log, time, delay)
            if bridge.ready <= link.tick or bridge.ready == NEVER:
                _release(bridge, client, link.one_way, link.tick, time, cause, delay)
            _bridge_tick(link, client, bridge, log, time, delay, rates, segments, opening)
            if link.tick == link.boundary - 1:
                break
            all_sent = client.sent == client.stop and bridge.sent == bridge.stop
            if all_sent and client.rate == 0 and bridge.rate == 0:
                step.finished[row] = True
                break
        _observe(link, client, bridge, step.observation[row])
        _foresee(link, client, bridge, time, step.foresight[row])


@_inlined
def _offer(end: Any) -> None:
    queue = end.released - end.sent
    if queue > TOR_QUEUE:
        end.slow_start = False
        if queue > 1.3 * TOR_QUEUE:
            end.offered = min(end.offered, max(end.rate, 1))
    elif end.allowance < 1:
        growth = end.offered * np.log(2) / CIRCUIT_RTT if end.slow_start else TOR_GROWTH
        end.offered += growth / TICKS
    end.allowance = min(end.allowance, 1) + end.offered / TICKS


@_inlined
def _release(end: Any, peer: Any, lead: int, tick: int, time: Any, cause: Any, delay: Any) -> None:
    end.ready = NEVER
    while end.released < end.stop and end.released - end.sent < QUEUE_FRAMES:
        because = cause[end.released]
        if because >= peer.sent or end.allowance < 1:
            return
        ready = time[end.released] - lead + (delay[because] if because >= 0 else 0.0)
        if ready > tick:
            end.ready = ready
            return
        end.released += 1
        end.allowance -= 1


@_inlined
def _send(link: Any, end: Any, frames: int, lead: int, control: int, time: Any, delay: Any) -> None:
    real = min(frames, end.released - end.sent)
    for cell in range(end.sent, end.sent + real):
        delay[cell] = link.tick + lead - time[cell]
        link.delay = delay[cell]
        if link.page_began < 0 and time[cell] >= link.start - 0.01:
            link.page_began, link.frames_before_page = link.tick, link.all_frames
    end.sent += real
    link.dummies += frames - real
    link.all_frames += frames
    slot = (link.tick + link.one_way) % RING
    end.flight[slot, _FRAMES] += frames
    end.flight[slot, _REAL] += real
    end.flight[slot, _CONTROL] = control
    if real:
        end.last_real = link.tick


@_inlined
def _arrivals(link: Any, sender: Any) -> tuple[int, int, int]:
    slot = link.tick % RING
    frames, real = sender.flight[slot, _FRAMES], sender.flight[slot, _REAL]
    control = sender.flight[slot, _CONTROL]
    sender.flight[slot, _FRAMES] = sender.flight[slot, _REAL] = 0
    sender.flight[slot, _CONTROL] = _NO_CONTROL
    return frames, real, control


@_inlined
def _slots(link: Any, end: Any) -> int:
    progress: int = end.carry + min(end.rate, link.capacity)
    end.carry = progress % TICKS
    return progress // TICKS


@_inlined
def _passes_alone(link: Any, end: Any) -> bool:
    return bool(end.released - end.sent == 1 and link.tick - end.last_real >= LONE_GAP)


@_inlined
def _note(link: Any, log: Any, code: int) -> None:
    if link.symbols < MAX_SYMBOLS:
        log[link.symbols, 0], log[link.symbols, 1] = code, link.tick
        log[link.symbols, 2] = link.all_frames
        link.symbols += 1


@_inlined
def _client_tick(link: Any, client: Any, bridge: Any, log: Any, time: Any, delay: Any) -> None:
    _, real, pace = _arrivals(link, bridge)
    if real:
        client.last_real = link.tick
    if pace == _END_OF_EPISODE:
        client.rate = 0
    if client.rate:
        frames = _slots(link, client)
        if frames:
            report = max(0, client.released - client.sent - frames) + link.unannounced * _OPEN
            link.unannounced = 0
            _send(link, client, frames, 0, report, time, delay)
    elif pace > 0:
        client.carry = TICKS - 1
    elif _passes_alone(link, client):
        _send(link, client, 1, 0, _NO_CONTROL, time, delay)
        _note(link, log, CLIENT_LONE)
    elif client.released > client.sent:
        client.rate, client.carry, link.unannounced = OPENING_UP_RATE, TICKS - 1, 1
        _note(link, log, CLIENT_START)
    if pace > 0:
        client.rate = pace


@_inlined
def _bridge_tick(
    link: Any,
    client: Any,
    bridge: Any,
    log: Any,
    time: Any,
    delay: Any,
    rates: Any,
    segments: Any,
    opening: int,
) -> None:
    arrived, real, report = _arrivals(link, client)
    last_real, sent = bridge.last_real, bridge.sent
    if real:
        bridge.last_real = link.tick
    begins = bridge.rate == 0 and report >= _OPEN
    if link.tick == link.boundary:
        bridge.carry = TICKS - 1
        if link.pick == STOP:
            _send(link, bridge, 1, link.one_way, _END_OF_EPISODE, time, delay)
            bridge.rate, link.boundary = 0, -1
        else:
            link.segment += 1
            link.rates, bridge.rate = link.pick, rates[link.pick, 0]
            link.boundary += min(
                segments[min(link.segment, len(segments) - 1)], rates[link.pick, 2]
            )
    if bridge.rate:
        frames = _slots(link, bridge)
        if frames:
            _send(link, bridge, frames, link.one_way, rates[link.rates, 1], time, delay)
            bridge.frames += frames
            bridge.real += bridge.sent - sent
    elif not begins and _passes_alone(link, bridge):
        _send(link, bridge, 1, link.one_way, _NO_CONTROL, time, delay)
        _note(link, log, BRIDGE_LONE)
    elif not begins and bridge.released > bridge.sent:
        begins = True
        if client.rate == 0:
            _note(link, log, BRIDGE_START)
    real_frames = real + bridge.sent - sent
    if real_frames > 1 or (real_frames and link.tick - last_real < LONE_GAP):
        link.last_busy = link.tick
    if begins:
        link.began = link.observed_at = link.last_busy = link.tick
        link.boundary = link.tick + 1 + segments[0]
        link.segment, link.rates, link.up_queue = 0, opening, 0
        bridge.rate, bridge.carry = rates[opening, 0], TICKS - 1
        client.frames = client.real = client.real_in_episode = 0
        bridge.frames = bridge.real = bridge.real_in_episode = 0
    if arrived:
        client.frames += arrived
        client.real += real
        link.up_queue = max(0, report) % _OPEN


@_inlined
def _observe(link: Any, client: Any, bridge: Any, values: Any) -> None:
    values[0], values[1] = link.segment, link.rates
    values[2] = (link.tick - link.began) / TICKS
    values[3] = (link.tick - link.observed_at) / TICKS
    values[4] = (link.tick - max(bridge.last_real, link.last_busy)) / TICKS
    values[5] = (link.tick - link.last_busy) / TICKS
    link.observed_at = link.tick
    for at, end, queue in ((6, bridge, bridge.released - bridge.sent), (10, client, link.up_queue)):
        end.real_in_episode += end.real
        values[at], values[at + 1] = min(queue, link.visible_queue), end.frames
        values[at + 2], values[at + 3] = end.real, end.real_in_episode
        end.frames = end.real = 0


@_inlined
def _foresee(link: Any, client: Any, bridge: Any, time: Any, values: Any) -> None:
    """Cells due within one and three seconds and in all, each way; then the seconds left."""
    recorded_now, last = link.tick - link.delay, 0.0
    for at, end in ((0, bridge), (3, client)):
        coming = time[end.sent : end.stop]
        values[at] = np.searchsorted(coming, recorded_now + TICKS)
        values[at + 1] = np.searchsorted(coming, recorded_now + 3 * TICKS)
        values[at + 2] = len(coming)
        if len(coming):
            last = max(last, coming[-1])
    values[6] = max(0.0, last - recorded_now) / TICKS
    values[7] = max(0.0, link.start - recorded_now) / TICKS
    values[8] = 0.0 if link.page_began < 0 else (link.tick - link.page_began) / TICKS
