"""Stops a file from making GDAL fetch a URL or run code."""

import os
import threading

GDAL_OPTIONS = {
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",
    # curl refuses a proxy of an unknown scheme before it looks up any name.
    "GDAL_HTTP_PROXY": "offline://",
    "GDAL_HTTPS_PROXY": "offline://",
    "GDAL_VRT_ENABLE_PYTHON": "NO",
}

_EXEMPTIONS = ("no_proxy", "NO_PROXY")
_DRIVERS_WITH_OWN_CLIENTS = "netCDF PostGISRaster PostgreSQL ADBC MySQL MSSQLSpatial GPSBabel"


class _NoExemptions:
    """While any thread is inside, curl knows of no host that may bypass the proxy.

    Only the C environment changes: Python's own clients read `os.environ`, which stays as it is.
    """

    def __init__(self) -> None:
        self._lock, self._inside = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            self._inside += 1
            for name in os.environ.keys() & _EXEMPTIONS:
                os.unsetenv(name)

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            for name in os.environ.keys() & _EXEMPTIONS if not self._inside else ():
                os.putenv(name, os.environ[name])


no_exemptions = _NoExemptions()


def seal_process() -> None:
    """For our own command, before GDAL loads. A library may not take drivers from its host."""
    os.environ["GDAL_SKIP"] = _DRIVERS_WITH_OWN_CLIENTS
    os.environ["PROJ_NETWORK"] = "OFF"
    for name in _EXEMPTIONS:
        os.environ.pop(name, None)
