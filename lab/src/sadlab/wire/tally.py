"""Counts what a tor client reports: its own bytes, its circuits and streams, and their timeouts."""

from collections import Counter

from sadlab.wire.control import Line


class Tally:
    """A listener. Its counts are named where they grow."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        # tor may let a late circuit finish, to measure it, and then reports it again.
        self._late_circuits: set[str] = set()
        # After so many seconds tor gives a circuit up. None until it has learned that.
        self.circuit_timeout: float | None = None

    def __call__(self, event: Line) -> None:
        timed_out = "TIMEOUT" in (event.fields.get("REASON"), event.fields.get("REMOTE_REASON"))
        match event.words:
            case ["CONN_BW"] if event.fields["TYPE"] == "OR":
                read, written = int(event.fields["READ"]), int(event.fields["WRITTEN"])
                self._counts.update(tor_bytes=read + written, tor_bytes_up=written)
            case ["CIRC", _, "LAUNCHED", *_]:
                self._counts["circuits"] += 1
            case ["CIRC", circuit, *_] if timed_out and circuit not in self._late_circuits:
                self._late_circuits.add(circuit)
                self._counts["circuit_timeouts"] += 1
            case ["STREAM", _, "NEW", *_]:
                self._counts["streams"] += 1
            case ["STREAM", _, "DETACHED" | "FAILED", *_] if timed_out:
                self._counts["stream_timeouts"] += 1
            case ["BUILDTIMEOUT_SET", "COMPUTED"]:
                self.circuit_timeout = int(event.fields["TIMEOUT_MS"]) / 1000
            case ["BUILDTIMEOUT_SET", "RESET"]:
                self._counts["timeout_resets"] += 1

    def take(self) -> Counter[str]:
        """Since the last call. tor reports its bytes once a second."""
        counts, self._counts = self._counts, Counter()
        return counts
