"""No file makes us reach the network or run code, and absurd ones are refused at once."""

import json
import pickle
import socketserver
import subprocess
import sys
import threading
import zipfile

import pytest
import rasterio

from skytally import Project, SkytallyError
from skytally.catalog.models import find_model
from skytally.project.state import Change
from skytally.raster.scene import Scene
from synthetic import paint, save

READ_ALL = """
import sys
{prelude}
from pathlib import Path
from skytally import Project, SkytallyError
from skytally.raster.scene import Scene
scene, *paths = map(Path, sys.argv[1:])
for path in paths:
    try:
        if path.suffix in (".tif", ".vrt"):
            with Scene(path) as opened:
                opened.read(opened.extent, 20, 20)
                opened.read(opened.extent, 200, 200)
        else:
            Project.create(scene).import_boxes(path, class_name="ship")
    except SkytallyError:
        pass
print("read them all")
"""
GDAL_ALREADY_USED = "import rasterio, pyogrio; rasterio.open(sys.argv[1]).read()"


@pytest.fixture
def mock():
    """A server of our own on loopback, which notes each connection."""
    calls = []

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            calls.append(self.rfile.readline())
            self.wfile.write(b"HTTP/1.0 404 Not Found\r\n\r\n")

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield f"http://127.0.0.1:{server.server_address[1]}", calls
        server.shutdown()


def vrt(source, side=200, bands=1):
    band = f'<VRTRasterBand dataType="Byte"><SimpleSource><SourceFilename>{source}</SourceFilename></SimpleSource></VRTRasterBand>'
    return f'<VRTDataset rasterXSize="{side}" rasterYSize="{side}">{band * bands}</VRTDataset>'


def files_that_name(url, folder):
    service = f'<GDAL_WMS><Service name="TMS"><ServerUrl>{url}/${{z}}</ServerUrl></Service><DataWindow><UpperLeftX>0</UpperLeftX><UpperLeftY>1</UpperLeftY><LowerRightX>1</LowerRightX><LowerRightY>0</LowerRightY><TileLevel>0</TileLevel></DataWindow></GDAL_WMS>'
    layer = f'<OGRVRTDataSource><OGRVRTLayer name="a"><SrcDataSource>{url}/layer.geojson</SrcDataSource></OGRVRTLayer></OGRVRTDataSource>'
    linked = {
        "type": "FeatureCollection",
        "crs": {"type": "link", "properties": {"href": f"{url}/crs"}},
        "features": [],
    }
    sources = [
        f"/vsicurl/{url}/a.tif",
        f"{url}/b.tif",
        f"/vsicurl_streaming/{url}/c.tif",
        f"/vsizip//vsicurl/{url}/d.zip/a.tif",
        f"WMS:{url}/e",
        f'NETCDF:"{url}/f.nc":a',
        folder / "service.tif",
    ]
    texts = {f"{index}.vrt": vrt(source) for index, source in enumerate(sources)}
    texts |= {
        "service.tif": service,
        "disguised.tif": vrt(sources[0]),
        "layer.geojson": layer,
        "linked.geojson": json.dumps(linked),
    }
    texts |= {"ovr.tif.ovr": vrt(sources[1], 50, 3), "msk.tif.msk": vrt(sources[0])}
    texts["aux.tif.aux.xml"] = (
        f'<PAMDataset><Metadata domain="OVERVIEWS"><MDI key="OVERVIEW_FILE">{url}/g.tif</MDI></Metadata></PAMDataset>'
    )
    for name in ("ovr.tif", "msk.tif", "aux.tif"):
        save(folder / name, paint(200, 200))
    for name, text in texts.items():
        (folder / name).write_text(text)
    with zipfile.ZipFile(folder / "layer.zip", "w") as archive:
        archive.writestr("layer.vrt", layer)
    return sorted(p for p in folder.iterdir() if p.suffix in (".tif", ".vrt", ".geojson", ".zip"))


@pytest.mark.parametrize("prelude", ["", GDAL_ALREADY_USED], ids=["fresh", "gdal already used"])
def test_no_file_reaches_the_network(tmp_path, mock, prelude, monkeypatch):
    url, calls = mock
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    paths = files_that_name(url, tmp_path)
    scene = save(tmp_path / "plain.tif", paint(200, 200))
    result = subprocess.run(
        [sys.executable, "-c", READ_ALL.format(prelude=prelude), scene, *paths],
        capture_output=True,
        text=True,
    )
    assert result.stdout == "read them all\n", result.stderr
    assert calls == []


def test_the_mock_sees_what_plain_gdal_would_fetch(tmp_path, mock, monkeypatch):
    url, calls = mock
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "a.vrt").write_text(vrt(f"/vsicurl/{url}/a.tif"))
    subprocess.run(
        [
            sys.executable,
            "-c",
            "import rasterio, sys; rasterio.open(sys.argv[1]).read()",
            tmp_path / "a.vrt",
        ],
        capture_output=True,
    )
    assert calls


def test_a_project_cannot_name_a_url_as_its_scene(tmp_path, mock):
    from msgspec.structs import replace

    project = Project.create(save(tmp_path / "a.tif", paint(20, 20)))
    url = replace(project.scene, path=f"/vsicurl/{mock[0]}/a.tif")
    project._ledger.apply(Change("", records={("scenes", 1): url}))
    with pytest.raises(SkytallyError, match="no longer at"):
        project.survey.open_scene()
    assert mock[1] == []


def test_no_file_runs_code(tmp_path, monkeypatch):
    marker = tmp_path / "ran"
    monkeypatch.setenv("GDAL_VRT_ENABLE_PYTHON", "YES")
    code = f"def f(*a, **k):\n    open({str(marker)!r}, 'w')"
    (tmp_path / "a.vrt").write_text(
        '<VRTDataset rasterXSize="9" rasterYSize="9"><VRTRasterBand dataType="Byte" subClass="VRTDerivedRasterBand">'
        "<PixelFunctionType>f</PixelFunctionType><PixelFunctionLanguage>Python</PixelFunctionLanguage>"
        f"<PixelFunctionCode>{code}</PixelFunctionCode></VRTRasterBand></VRTDataset>"
    )
    with pytest.raises(SkytallyError), Scene(tmp_path / "a.vrt") as scene:
        scene.read(scene.extent, 9, 9)

    class Touch:
        def __reduce__(self):
            return open, (str(marker), "w")

    (tmp_path / "weights.pt").write_bytes(pickle.dumps(Touch()))
    with pytest.raises(SkytallyError, match="not a usable ONNX"):
        find_model(tmp_path / "weights.pt")
    assert not marker.exists()


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is Linux's")
@pytest.mark.parametrize(
    ("side", "bands", "cause"), [(2_000_000, 1, "limit is"), (100, 5000, "5000 bands")]
)
def test_absurd_rasters_are_refused_under_a_memory_cap(tmp_path, side, bands, cause):
    (tmp_path / "a.vrt").write_text(vrt("nothing.tif", side, bands))
    capped = "import resource, sys; resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29))"
    code = f"{capped}; from skytally.cli import main; sys.exit(main(['detect', 'a.vrt', '-o', 'a.csv']))"
    result = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert (result.returncode, cause in result.stderr, result.stderr.count("\n")) == (1, True, 1), (
        result.stderr
    )


def test_a_200_000_pixel_scene_is_within_the_limits(tmp_path, bright):
    import shapely

    from synthetic import GRID, UTM, search

    path = tmp_path / "a.tif"
    with rasterio.open(
        path,
        "w",
        "GTiff",
        200_000,
        200_000,
        3,
        UTM,
        GRID,
        "uint8",
        tiled=True,
        blockxsize=1024,
        blockysize=1024,
        sparse_ok=True,
        bigtiff="yes",
    ) as out:
        out.write(
            paint(200, 200, [(100, 100, 40, 10, 0)]),
            window=((199_800, 200_000), (199_800, 200_000)),
        )
    found, _ = search(path, area=shapely.box(199_700, 199_700, 200_000, 200_000))
    assert found.centres.round().tolist() == [[199_900, 199_900]]
