"""What is kept of each visit."""

from dataclasses import dataclass

from sadlab.wire.visits import Visit


@dataclass(frozen=True)
class Load(Visit):
    # What its circuits were given: seconds from bridge to server and back, and cells a second.
    round_trip: float
    cells_a_second: float
    # The seconds after which each request ended.
    ends: list[float]
    connections: int
    circuits: int
    conflux: bool
    began_quiet: bool
    ended_quiet: bool
    # What tor wrote and read itself, over the time of `signed_bytes`.
    tor_bytes: int
    # The `Tally` since this client's last visit ended, so that no timeout is missed.
    counts: dict[str, int]
    circuit_timeout: float | None

    @property
    def link_bytes(self) -> int:
        return sum(map(abs, self.signed_bytes))
