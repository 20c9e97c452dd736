"""Which bands are shown to the model, from whatever the file or its vendor says of them."""

import numpy as np
import pytest
import rasterio

from skytally.raster.scene import Scene
from synthetic import save


def scene(path, count, dtype="uint16", **options):
    return save(path, np.full((count, 8, 8), 90, dtype), **options)


def chosen(path):
    with Scene(path) as opened:
        return opened.bands


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize(
    ("names", "indexes"),
    [
        ("NIR,Red,Green,Blue", (2, 3, 4)),
        ("Band 1 (Blue),Band 2 (Green),Band 3 (Red),Near-Infrared", (3, 2, 1)),
        ("N,B,G,R", (4, 3, 2)),
        ("B08,B04,B03,B02", (2, 3, 4)),
        ("B3,B2,B1,B0", (2, 3, 4)),
        ("coastal_blue,blue,green_i,green,yellow,red,rededge,nir", (6, 4, 2)),
        ("842 nm,665 nm,560 nm,490 nm", (2, 3, 4)),
        ("nir,red,green", (2, 3, 3)),
        ("Green,Red,Red edge,NIR", (2, 1, 1)),
        ("NIR1,Pan", (2,)),
        ("nir,swir1,swir2", (1,)),
    ],
)
def test_named_bands_are_used_and_infrared_is_no_colour(tmp_path, names, indexes, dtype):
    path = scene(tmp_path / "a.tif", names.count(",") + 1, dtype)
    with rasterio.open(path, "r+") as dataset:
        dataset.descriptions = names.split(",")
    assert chosen(path) == (indexes, False)
    with Scene(path) as opened:
        assert opened.read_colour(opened.extent, 8, 8).values.shape == (3, 8, 8)


@pytest.mark.parametrize(
    ("names", "dtype", "bands"),
    [
        ("NIR,,,", "uint8", ((2, 3, 4), True)),
        (",,,NIR", "uint8", ((1, 2, 3), False)),
        (",,Red,NIR", "uint16", ((3, 1, 2), True)),
        ("b1,b2,b3,b4", "uint16", ((3, 2, 1), True)),
    ],
)
def test_a_guess_keeps_to_the_names_that_there_are(tmp_path, names, dtype, bands):
    path = scene(tmp_path / "a.tif", 4, dtype)
    with rasterio.open(path, "r+") as dataset:
        dataset.descriptions = names.split(",")
    assert chosen(path) == bands


@pytest.mark.parametrize(
    ("domain", "key", "unit"), [("IMAGERY", "CENTRAL_WAVELENGTH_UM", 1000), (None, "wavelength", 1)]
)
def test_wavelengths_choose_among_many_bands(tmp_path, domain, key, unit):
    path = scene(tmp_path / "a.tif", 7)
    with rasterio.open(path, "r+") as dataset:
        for band, nm in enumerate([860, 740, 668, 610, 555, 475, 410], 1):
            dataset.update_tags(band, ns=domain, **{key: nm / unit})
    assert chosen(path) == ((3, 5, 6), False)


def display_order(bands):
    channels = zip(("RED", "GREEN", "BLUE", "ALPHA"), bands.split(), strict=False)
    listed = "".join(f"<{name}_CHANNEL>{band}</{name}_CHANNEL>" for name, band in channels)
    return f"<Raster_Display><Band_Display_Order>{listed}</Band_Display_Order></Raster_Display>"


def write_dimap(path, raster_data):
    document = f"<Dimap_Document><Raster_Data>{raster_data}</Raster_Data></Dimap_Document>"
    path.write_text(f'<?xml version="1.0"?>{document}')


@pytest.mark.parametrize(
    ("bands", "indexes"), [("B2 B1 B0 B3", (1, 2, 3)), ("B3 B2 B1", (2, 3, 3))]
)
def test_airbus_dimap_gives_the_order(tmp_path, bands, indexes):
    path = scene(tmp_path / "IMG_PHR1A_PMS_001_R1C1.TIF", len(bands.split()))
    write_dimap(tmp_path / "DIM_PHR1A_PMS_001.XML", display_order(bands))
    assert chosen(path) == (indexes, False)


def test_each_file_of_pleiades_neo_has_its_own_bands(tmp_path):
    files = {
        scene(tmp_path / f"IMG_PNEO3_PMS-FS_1_{kind}_R1C1.TIF", 3): bands
        for kind, bands in (("RGB", "R G B"), ("NED", "NIR RE DB"))
    }
    groups = "".join(
        f'<Data_Files><Data_File><DATA_FILE_PATH href="{path.name}"/></Data_File>'
        f"{display_order(bands)}</Data_Files>"
        for path, bands in files.items()
    )
    write_dimap(tmp_path / "DIM_PNEO3_PMS-FS_1.XML", f"<Data_Access>{groups}</Data_Access>")
    assert [chosen(path) for path in files] == [((1, 2, 3), False), ((3,), False)]


@pytest.mark.parametrize(
    ("product", "groups", "indexes"),
    [
        ("Multi", "B G R N", (3, 2, 1)),
        ("Multi", "C B G Y R RE N N2", (5, 3, 2)),
        ("RGB", "B G R", (1, 2, 3)),
        ("NRG", "G R N", (2, 3, 3)),
    ],
)
def test_maxar_imd_gives_the_order(tmp_path, product, groups, indexes):
    path = scene(tmp_path / "a.TIF", len(groups.split()), "uint8")
    lines = [f'bandId = "{product}";']
    for band in groups.split():
        lines += [f"BEGIN_GROUP = BAND_{band}", "absCalFactor = 0.01;", f"END_GROUP = BAND_{band}"]
    path.with_suffix(".IMD").write_text("\n".join([*lines, "END;"]))
    assert chosen(path) == (indexes, False)


def test_planets_eight_bands_are_not_worldviews(tmp_path):
    path = scene(tmp_path / "20240501_101010_00_2479_3B_AnalyticMS_SR_8b.tif", 8)
    assert chosen(path) == ((6, 4, 2), False)
