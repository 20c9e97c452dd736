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

RASTER_OPTIONS = GDAL_OPTIONS.copy()  # rasterio and pyogrio each bring a GDAL of their own

_EXEMPTIONS = ("no_proxy", "NO_PROXY")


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
    RASTER_OPTIONS["GDAL_SKIP"] = "netCDF PostGISRaster"  # these have clients of their own
    os.environ["GDAL_SKIP"] = "OGR_VRT"  # it can name any driver, under any extension
    os.environ["PROJ_NETWORK"] = "OFF"
    for name in _EXEMPTIONS:
        os.environ.pop(name, None)
