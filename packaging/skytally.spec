# A folder that needs no Python, on Linux, Windows or macOS: pyinstaller packaging/skytally.spec
import sys
from importlib.metadata import version
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, collect_submodules, copy_metadata
from PySide6.QtCore import QSize
from PySide6.QtGui import QImageReader

root = Path(SPECPATH).parent
# Nothing in the bundle can use the trainable weights, as it has no torch.
models = [
    (str(path), f"skytally/models/{path.parent.name}")
    for pattern in ("*/card.json", "*/*.onnx")
    for path in (root / "models").glob(pattern)
]
datas = [
    *models,
    (str(root / "resources"), "skytally/resources"),
    *collect_data_files("rasterio"),
    *collect_data_files("pyogrio", excludes=["tests"]),
    *copy_metadata("skytally", recursive=True),  # with each library's licence
]
commands = [f"skytally.cli.{path.stem}" for path in (root / "app/skytally/cli").glob("[!_]*.py")]
# These import their own modules where PyInstaller cannot see it.
hidden = [
    name
    for package in ("attr", "rasterio", "pyogrio")
    for name in collect_submodules(package, lambda name: not name.endswith((".tests", ".rio")))
]
analysis = Analysis(
    [str(root / "app/skytally/__main__.py")],
    pathex=[str(root / "app")],
    datas=datas,
    hiddenimports=commands + hidden,
    hooksconfig={"matplotlib": {"backends": ["Agg", "SVG"]}},
    excludes=[
        *("torch", "onnx", "safetensors", "huggingface_hub", "dask", "distributed"),
        *("tkinter", "pytest", "setuptools", "sympy"),
    ],
)

icon = None
if suffix := {"win32": "ico", "darwin": "icns"}.get(sys.platform):
    reader = QImageReader(str(root / "resources/skytally.svg"))
    reader.setScaledSize(QSize(256, 256))
    icon = str(Path(workpath) / f"skytally.{suffix}")
    reader.read().save(icon)

code = PYZ(analysis.pure)


def program(name, console):
    return EXE(code, analysis.scripts, exclude_binaries=True, name=name, console=console, icon=icon)


programs = [program("skytally", console=sys.platform != "darwin")]
if sys.platform == "win32":
    programs.append(program("skytally-window", console=False))
folder = COLLECT(*programs, analysis.binaries, analysis.datas, name="skytally")

if sys.platform == "darwin":
    kinds = {"Skytally project": ["skytally"], "GeoTIFF": ["tif", "tiff"]}
    documents = [
        {"CFBundleTypeName": name, "CFBundleTypeExtensions": suffixes, "CFBundleTypeRole": "Editor"}
        for name, suffixes in kinds.items()
    ]
    BUNDLE(
        folder,
        name="Skytally.app",
        icon=icon,
        version=version("skytally"),
        info_plist={"CFBundleDocumentTypes": documents},
    )
