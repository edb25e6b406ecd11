"""Ask a gateway on this machine about a run. Its ledger may be out of reach, as in a container."""

from contextlib import closing
from http.client import HTTPConnection, HTTPException
from urllib.parse import quote

import msgspec

from vouchgate.errors import SetupError
from vouchgate.observe.run_status import RunStatus

_PATIENCE_SECONDS = 5


def remote_status(port: int, run: str, key: str | None) -> RunStatus:
    """Raises `SetupError`."""
    path = f"/v1/runs/{quote(run, safe='', errors='replace')}"
    try:
        with closing(HTTPConnection("127.0.0.1", port, timeout=_PATIENCE_SECONDS)) as connection:
            connection.request("GET", path, headers={"x-vouchgate-key": key} if key else {})
            response = connection.getresponse()
            if response.status == 200:
                return msgspec.json.decode(response.read(), type=RunStatus)
    except (OSError, ValueError, HTTPException, msgspec.DecodeError):
        pass
    raise SetupError(f"The gateway on port {port} gives no figures.")
