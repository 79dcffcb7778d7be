"""One end of a connection."""

from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import NamedTuple


class Endpoint(NamedTuple):
    address: IPv4Address | IPv6Address | None
    port: int | None

    @staticmethod
    def parse(text: str) -> "Endpoint":
        """From `ADDRESS`, `ADDRESS:PORT`, `[IPV6]:PORT` or `:PORT`."""
        host, _, port = text.rpartition(":")
        if text.count(":") != 1 and not host.endswith("]"):
            return Endpoint(ip_address(text.strip("[]")), None)
        return Endpoint(ip_address(host.strip("[]")) if host else None, int(port))

    def covers(self, other: "Endpoint") -> bool:
        return self.address in (None, other.address) and self.port in (None, other.port)

    def __str__(self) -> str:
        if self.port is None:
            return str(self.address)
        host = f"[{self.address}]" if isinstance(self.address, IPv6Address) else self.address
        return f"{host or ''}:{self.port}"
