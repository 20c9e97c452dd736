"""GDAL settings that stop a file from making us fetch a URL or run code."""

_FETCHING_DRIVERS = (
    "HTTP WMS WMTS WCS WFS OAPIF OGCAPI CSW DAAS EEDA EEDAI PLMOSAIC PLSCENES STACIT STACTA NGW "
    "Carto AmigoCloud Elasticsearch netCDF PostGISRaster PostgreSQL ADBC GDALG GPSBabel OGR_VRT"
)

GDAL_OPTIONS = {
    "GDAL_SKIP": _FETCHING_DRIVERS,
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",
    # GDAL_SKIP comes too late in a program that has already used GDAL. curl refuses a proxy of an
    # unknown scheme before it looks up any name, which closes every remaining route.
    "GDAL_HTTP_PROXY": "offline://",
    "GDAL_HTTPS_PROXY": "offline://",
    "GDAL_VRT_ENABLE_PYTHON": "NO",
}
