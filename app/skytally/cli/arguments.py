"""What the command line accepts."""

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import NoReturn

from skytally.training.needs import USUAL_MINUTES


class _Parser(ArgumentParser):
    def format_help(self) -> str:
        if self.get_default("lists_formats"):
            from skytally.vector.formats import FORMATS  # only now, since it loads GDAL

            listed = (f"{entry.name} ({', '.join(entry.suffixes)})" for entry in FORMATS)
            self.epilog = f"Formats: {', '.join(listed)}."
        return super().format_help()

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see --help)\n")


def _threshold(text: str) -> tuple[str, float]:
    name, _, value = text.rpartition("=")
    try:
        return name or "*", float(value)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is neither like 0.4 nor like ship=0.4") from None


def _bands(text: str) -> tuple[int, ...]:
    try:
        return tuple(map(int, text.split(",")))
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not like 3,2,1") from None


def _numbers(text: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, text.split(",")))
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not numbers with commas between them") from None


def _offset(text: str) -> tuple[float, ...]:
    if len(_numbers(text)) != 2:
        raise ArgumentTypeError(f"{text!r} is not like 4,-1.5")
    return _numbers(text)


def _add_output(parser: ArgumentParser, meaning: str) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT", help=meaning)
    parser.add_argument("--overwrite", action="store_true", help="replace an existing file")


def _add_vector_output(parser: ArgumentParser, meaning: str) -> None:
    _add_output(parser, meaning)
    add = parser.add_argument
    parser.set_defaults(lists_formats=True)
    add("--format", help="one of the formats below (default: by OUT's extension)")
    add("--crs", help="the CRS to write in (default: the scene's; WGS 84 for GeoJSON and KML)")
    add("--points", action="store_true", help="write centre points in place of boxes")
    add("--fetch-grids", action="store_true", help="download any datum grid that the CRS needs")
    _add_ballpark(parser)


def _add_ballpark(parser: ArgumentParser) -> None:
    meaning = "take two datums for the same where no shift between them is known"
    parser.add_argument("--ballpark", action="store_true", help=meaning)


def _add_threshold(parser: ArgumentParser) -> None:
    meaning = "the least score that counts, for all classes or for one; repeatable"
    parser.add_argument(
        "--threshold",
        type=_threshold,
        action="append",
        default=[],
        metavar="[CLASS=]SCORE",
        help=meaning,
    )


def _add_zones(parser: ArgumentParser) -> None:
    parser.add_argument("project", type=Path, metavar="PROJECT")
    parser.add_argument(
        "--zones", type=Path, metavar="FILE", help="polygons (default: the project's own zones)"
    )
    parser.add_argument("--name-field", metavar="FIELD", help="the field that names each zone")
    parser.add_argument("--layer", help="the layer of --zones, if it has several")
    _add_ballpark(parser)


def _add_scene(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--bands", type=_bands, metavar="R,G,B", help="three band numbers, or one for grey"
    )
    parser.add_argument(
        "--scene-crs", metavar="CRS", help="the scene's CRS, if its file lacks it or is wrong"
    )


def _add_scale(parser: ArgumentParser, gsd_meaning: str) -> None:
    parser.add_argument("--gsd", type=float, metavar="M", help=gsd_meaning)
    parser.add_argument(
        "--resolution", type=float, metavar="M", help="the pixel size for the model to work at"
    )
    parser.add_argument(
        "--thorough", action="store_true", help="look four ways and fuse the boxes; slower"
    )
    _add_device(parser)


def _add_date(parser: ArgumentParser, meaning: str) -> None:
    parser.add_argument("--date", metavar="DATE", help=meaning)


def _add_device(parser: ArgumentParser) -> None:
    parser.add_argument("--device", choices=("auto", "cpu", "cuda"), default="auto")


def _build() -> tuple[ArgumentParser, list[str]]:
    parser = _Parser(
        prog="skytally",
        usage="skytally [SCENE | PROJECT]\n       skytally COMMAND ...",
        description="Find, correct, count and export objects in overhead imagery. "
        "With no command, the window opens.",
    )
    parser.add_argument("--version", action="store_true", help="show the version")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", prog="skytally")

    def command(name: str, module: str, summary: str) -> ArgumentParser:
        subparser = commands.add_parser(name, help=summary, description=summary)
        subparser.set_defaults(module=module)
        return subparser

    command("open", "window", "open the window").add_argument(
        "path", type=Path, nargs="?", metavar="SCENE | PROJECT"
    )
    command("demo", "demo", "open the window and detect on the sample scene")

    detect = command("detect", "detect", "find objects in scenes")
    detect.add_argument(
        "scenes", type=Path, nargs="+", metavar="DELIVERY", help="a raster, or a folder of them"
    )
    _add_vector_output(
        detect,
        "a vector file or a .skytally project for the whole job, or a folder for a file a scene",
    )
    _add_date(
        detect,
        "the date of the scenes that state none, such as 2024-05-01; if all state one, of all",
    )
    _add_threshold(detect)
    detect.add_argument("--model", default="general", metavar="ID|FILE")
    detect.add_argument("--area", type=Path, metavar="FILE", help="search only these polygons")
    detect.add_argument("--layer", help="the layer of --area, if it has several")
    detect.add_argument(
        "--relink", action="store_true", help="let a project take a scene that has changed"
    )
    _add_scene(detect)
    detect.add_argument(
        "--scheduler", metavar="ADDRESS", help="spread the work over this Dask cluster"
    )
    _add_scale(detect, "the scene's pixel size in metres")

    scenes = command("scenes", "scenes", "list a project's scenes, remove some, or set their date")
    scenes.add_argument("project", type=Path, metavar="PROJECT")
    scenes.add_argument("--remove", nargs="+", metavar="SCENE", help="file names or paths")
    scenes.add_argument(
        "--discard-corrections",
        action="store_true",
        help="remove scenes even if they hold corrections; this cannot be undone",
    )
    scenes.add_argument(
        "--set-date",
        nargs="+",
        metavar=("DATE", "SCENE"),
        help="give these scenes a date, or all if none is named",
    )
    _add_ballpark(scenes)

    export = command("export", "export", "write a project's objects as a vector file")
    export.add_argument("project", type=Path, metavar="PROJECT")
    _add_vector_output(export, "a vector file, or a folder")
    _add_threshold(export)
    _add_date(export, "only the objects of this date")
    export.add_argument("--rejected", action="store_true", help="include rejected objects")

    bring = command(
        "import", "import_boxes", "add a file's boxes, or an export's edits, to a project"
    )
    bring.add_argument("project", type=Path, metavar="PROJECT")
    bring.add_argument("file", type=Path, metavar="FILE")
    bring.add_argument("--scene", type=Path, help="the scene, to make PROJECT if it is new")
    _add_scene(bring)
    bring.add_argument("--gsd", type=float, metavar="M", help="the scene's pixel size in metres")
    bring.add_argument("--class-field", metavar="FIELD", help="the field that holds the class")
    bring.add_argument("--class", dest="class_name", metavar="NAME", help="one class for every box")
    bring.add_argument("--layer", help="the layer of FILE, if it has several")
    bring.add_argument(
        "--absent",
        choices=("reject", "keep", "inside"),
        help="what to do with the boxes that an export lacks; inside rejects only those among "
        "the boxes that it has",
    )
    _add_date(bring, "the date of the boxes that state none")
    _add_ballpark(bring)

    count = command("count", "count", "count a project's objects by date, zone and class")
    _add_zones(count)
    _add_output(count, "a CSV file")
    count.add_argument(
        "--chart", type=Path, metavar="FILE", help="also draw the counts over time, as .png or .svg"
    )
    count.add_argument(
        "--lengths", type=_numbers, metavar="M,M,...", help="the borders of the length bands"
    )

    audit = command("audit", "audit", "estimate the true count from randomly drawn cells")
    audit.add_argument("project", type=Path, metavar="PROJECT")
    audit.add_argument(
        "--start", action="store_true", help="draw the cells, dropping any earlier audit"
    )
    _add_date(audit, "the date to audit (default: the latest)")
    audit.add_argument("--seed", type=int, help="for --start, to draw the same cells again")
    audit.add_argument(
        "--finish-cell", action="store_true", help="vouch for the next cell as it now stands"
    )

    compare = command("compare", "compare", "find what changed between two dates, or two projects")
    compare.add_argument("before", type=Path, metavar="PROJECT")
    compare.add_argument("after", type=Path, nargs="?", metavar="AFTER", help="a later project")
    compare.add_argument("--dates", nargs=2, metavar=("A", "B"), help="two dates of PROJECT")
    _add_vector_output(compare, "a vector file, or a folder")
    compare.add_argument(
        "--offset",
        type=_offset,
        metavar="EAST,NORTH",
        help="metres that the later imagery lies from the earlier (default: measured)",
    )

    report = command("report", "report", "write a project's report as one HTML file")
    _add_zones(report)
    _add_output(report, "an HTML file")
    report.add_argument(
        "--before", type=Path, metavar="PROJECT", help="an earlier date to compare with"
    )

    command("models", "models", "list the models").add_argument("--json", action="store_true")

    command("doctor", "doctor", "report the devices, and faults in the installation")

    improve = command("improve", "improve", "fine-tune a model on the corrections in projects")
    improve.add_argument("projects", type=Path, nargs="+", metavar="PROJECT")
    improve.add_argument("--model", default="general", metavar="ID", help="the model to start from")
    improve.add_argument("--name", help="the new model's id (default: ID-improved)")
    improve.add_argument(
        "--minutes",
        type=float,
        default=USUAL_MINUTES,
        help="how long to train (default: %(default)s)",
    )
    improve.add_argument("--piped", action="store_true", help=SUPPRESS)  # for the window
    _add_device(improve)

    chips = command("chips", "chips", "write a project's checked ground as training chips")
    chips.add_argument("project", type=Path, metavar="PROJECT")
    chips.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DIR", help="a new folder"
    )
    chips.add_argument("--format", choices=("dota", "yolo-obb"), default="dota")

    train = command("train", "train", "train a model, or resume training it")
    train.add_argument("recipe", type=Path, metavar="RECIPE")
    train.add_argument(
        "--data",
        type=Path,
        metavar="DIR",
        help="where the recipe's folders are (default: beside it)",
    )
    train.add_argument(
        "-o", "--output", type=Path, metavar="DIR", help="the run's folder (default: runs/ID)"
    )
    _add_device(train)

    evaluate = command("evaluate", "evaluate", "score a model on labelled images")
    evaluate.add_argument("model", metavar="MODEL")
    evaluate.add_argument("data", type=Path, metavar="DATA", help="a labelled data set")
    evaluate.add_argument(
        "--match",
        choices=("rotated", "upright", "centre", "point"),
        help="how a box must fit its label (default: upright if all labels are, else rotated)",
    )
    evaluate.add_argument("--coco", action="store_true", help="sample 101 recalls, as COCO does")
    evaluate.add_argument("--plot", type=Path, metavar="FILE.svg", help="precision-recall curves")
    evaluate.add_argument("--overwrite", action="store_true", help="replace an existing plot")
    evaluate.add_argument("--json", action="store_true")
    _add_scale(evaluate, "the pixel size of images whose labels state none")
    return parser, list(commands.choices)


def parse(argv: list[str]) -> Namespace:
    parser, commands = _build()
    if not argv or not (argv[0] in commands or argv[0].startswith("-")):
        argv = ["open", *argv]
    if "--offset" in argv[:-1]:  # argparse would take -4,1 for an option
        at = argv.index("--offset")
        argv[at : at + 2] = [f"--offset={argv[at + 1]}"]
    arguments = parser.parse_args(argv)
    if arguments.version:
        from importlib.metadata import version

        print(f"skytally {version('skytally')}")
        parser.exit()
    return arguments
