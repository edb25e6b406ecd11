"""Which servers are reached without the proxy. No name is looked up."""

from contextlib import suppress
from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from yarl import URL


def is_on_this_machine(url: URL) -> bool:
    name = (url.raw_host or "").rstrip(".")
    if address := _address(name):
        return address.is_loopback or address.is_unspecified
    return name.rpartition(".")[2] == "localhost"


def is_listed(url: URL, no_proxy: str) -> bool:
    """An entry that cannot be read matches nothing, and the others still count."""
    return any(_matches(url, entry) for entry in no_proxy.lower().replace(",", " ").split())


def _matches(url: URL, entry: str) -> bool:
    pattern, port = _split_port(entry.rpartition("://")[2].rstrip("/"))
    if port and port != str(url.port):
        return False
    names = {(name or "").rstrip(".") for name in (url.raw_host, url.host)}
    if address := _address(url.raw_host or ""):
        with suppress(ValueError):
            return address in ip_network(pattern, strict=False)
        return "*" in pattern and fnmatchcase(str(address), pattern)
    domain = pattern.removeprefix("*.").strip(".")
    return any(fnmatchcase(name, each) for name in names for each in (domain, f"*.{domain}"))


def _split_port(entry: str) -> tuple[str, str]:
    if entry.startswith("["):
        address, _, rest = entry[1:].partition("]")
        prefix, _, port = rest.partition(":")
        return address + prefix, port
    host, _, port = entry.partition(":")
    return (entry, "") if ":" in port else (host, port)  # IPv6 takes a port only after brackets


def _address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(host)
    except ValueError:
        return None
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address
