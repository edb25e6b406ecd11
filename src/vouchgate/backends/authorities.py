"""What is wrong with the certificate authorities that the environment names.

OpenSSL passes over a file or a folder that it cannot use, and then blames the server's certificate.
"""

import os
import re
import ssl
from pathlib import Path

_HASHED_NAME = re.compile(r"[0-9a-f]{8}\.\d+")


def problems() -> list[str]:
    found = []
    if (file := os.environ.get("SSL_CERT_FILE")) and (problem := _of_file(file)):
        found.append(f"SSL_CERT_FILE names {file}, which {problem}")
    for folder in os.environ.get("SSL_CERT_DIR", "").split(os.pathsep):
        if folder and (problem := _of_folder(folder)):
            found.append(f"SSL_CERT_DIR names {folder}, which {problem}")
    return found


def _of_file(file: str) -> str | None:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(file)
    except ssl.SSLError:
        return "is not a file of PEM certificates"
    except OSError as error:
        return f"cannot be read ({error.strerror})"
    return None


def _of_folder(folder: str) -> str | None:
    try:
        is_hashed = any(_HASHED_NAME.fullmatch(path.name) for path in Path(folder).iterdir())
    except OSError as error:
        return f"cannot be read ({error.strerror})"
    return None if is_hashed else "holds no certificate under the name that `openssl rehash` gives"
