"""Which servers are reached without the proxy."""

import pytest
from yarl import URL

from vouchgate.backends.connection_pool import Address

# NO_PROXY, the servers that it exempts, and some that it does not
LISTS = [
    ("", "localhost. a.localhost 127.9.0.1 [::1] [::ffff:127.0.0.1] 0.0.0.0", "127.a.test"),
    ("*", "gpu 10.0.0.5 [fd00::5]", ""),
    ("a.test, *", "gpu", ""),
    ("*:81", "gpu:81 10.0.0.5:81", "gpu"),
    ("gpu", "gpu GPU:81 gpu. a.gpu", "egpu gpu.test"),
    ("GPU.Test.", "gpu.test", "gpu"),
    (".corp.test", "corp.test a.b.corp.test", "acorp.test"),
    ("*.corp.test", "corp.test a.corp.test:81", "acorp.test corp.test.other"),
    ("gpu-*", "gpu-1", "cpu-1"),
    ("gpu:8080", "gpu:8080", "gpu gpu:808"),
    (".corp.test:80", "a.corp.test", "a.corp.test:81"),
    ("http://gpu:81/", "gpu:81", "gpu"),
    ("bücher.test", "bücher.test xn--bcher-kva.test", "bucher.test"),
    ("10.0.0.5:8080", "10.0.0.5:8080", "10.0.0.5 10.0.0.50:8080"),
    ("0.5", "", "10.0.0.5"),
    ("10.0.0.0/8", "10.1.2.3:81 [::ffff:10.1.2.3]", "11.0.0.1 10.a.test [fd00::5]"),
    ("192.168.1.7/24:81", "192.168.1.9:81", "192.168.1.9 192.168.2.7:81"),
    ("192.168.*", "192.168.1.9", "192.169.1.9"),
    ("FD00:0::5", "[fd00::5] [fd00::5]:81", "[fd00::6]"),
    ("[fd00::5]", "[fd00::5]:81", "[fd00::6]"),
    ("[fd00::5]:81", "[fd00::5]:81", "[fd00::5]"),
    ("fd00::/8", "[fd12::1]", "[fe00::1] 10.0.0.5"),
    ("[fd00::]/8", "[fd12::1]", "[fe00::1]"),
    ("10.0.0.0/99,[,:,.,a:b,, gpu\tcpu", "gpu cpu", "10.0.0.5 a other."),
]


@pytest.mark.parametrize(("listed", "direct", "proxied"), LISTS)
def test_no_proxy(monkeypatch, listed, direct, proxied):
    monkeypatch.setenv("http_proxy", "http://proxy.test")
    monkeypatch.delenv("no_proxy", raising=False)
    monkeypatch.setenv("NO_PROXY", listed)
    hosts = f"{direct} {proxied}".split()
    assert [h for h in hosts if Address.at(URL(f"http://{h}/v1")).proxy is None] == direct.split()
