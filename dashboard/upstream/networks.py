"""What an environment that is yet to be created may reach."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dashboard.trace.fields import Json, label

MAX_HOSTS = 100

_HOST = re.compile(r"(\*\.)?[\w.-]{1,253}", re.ASCII)


@dataclass(frozen=True)
class Network:
    """The default reaches nothing. The fields are the API's own, and the type `self_hosted` leaves it to workers."""

    type: str = "limited"
    allowed_hosts: Sequence[str] = ()
    allow_package_managers: bool = False
    allow_mcp_servers: bool = False

    def faults(self) -> Iterator[str]:
        if len(self.allowed_hosts) > MAX_HOSTS:
            yield f"An environment can allow at most {MAX_HOSTS} hosts, and this one has {len(self.allowed_hosts):,}."
        if self.allowed_hosts and self.type != "limited":
            yield "Only a limited network takes a list of hosts. Choose one, or name no hosts."
        for host in self.allowed_hosts:
            if not _HOST.fullmatch(host):
                yield f"“{label(host)}” is not a host. Write example.com or *.example.com, with nothing around it."

    def body(self) -> Json:
        if self.type != "limited":
            return {"type": self.type}
        return vars(self) | {"allowed_hosts": list(self.allowed_hosts)}
