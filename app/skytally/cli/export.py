"""`skytally export`."""

from argparse import Namespace
from collections import Counter
from pathlib import Path

from skytally.api import spell_out
from skytally.cli.output import is_folder, say
from skytally.errors import SkytallyError
from skytally.export.formats import Export, find_format
from skytally.files import make_folder
from skytally.project.project import Project
from skytally.project.scene_link import locate, scene_name
from skytally.project.store import SUFFIX
from skytally.words import tally


def run(arguments: Namespace) -> int:
    target = arguments.output
    if target.suffix.lower() == SUFFIX:
        raise SkytallyError(f"{target} is a project's name. Give the name of a vector file.")
    with Project.open(arguments.project) as project:
        if is_folder(target):
            suffix = find_format(arguments.format or "geojson").suffixes[0]
            target = make_folder(target) / f"{Path(scene_name(project.scene)).stem}{suffix}"
        overrides = spell_out(dict(arguments.threshold), project.classes)
        sheet = project.sheet(rejected=arguments.rejected, overrides=overrides)
        chosen = find_format(arguments.format or target.suffix)
        export = Export(target, chosen, arguments.crs, arguments.points, arguments.overwrite)
        remarks = export.write(sheet) + project.caveats()
        try:
            locate(project.scene, project.path)
        except SkytallyError as error:
            remarks.append(f"{error} The boxes are written where they were found.")
    for remark in remarks:
        say(remark)
    print(f"{tally(Counter(sheet.classes))} -> {target}")
    return 0
