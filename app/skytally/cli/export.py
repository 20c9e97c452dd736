"""`skytally export`."""

from argparse import Namespace
from collections import Counter
from pathlib import Path

from skytally.cli.output import plan_export, print_counts, say
from skytally.errors import SkytallyError
from skytally.project.caveats import missing_caveats
from skytally.project.project import Project
from skytally.project.scene_link import locate
from skytally.workflows.search import spell_out

_MOST_NAMED = 10


def run(arguments: Namespace) -> int:
    with Project.open(arguments.project) as project:
        name = project.scene.name if len(project.scenes) == 1 else arguments.project
        export = plan_export(arguments, Path(name).stem)
        overrides = spell_out(dict(arguments.threshold), project.classes)
        tables = project.feature_tables(arguments.date, arguments.rejected, overrides)
        remarks = export.write(tables) + missing_caveats(project) + project.caveats(arguments.date)
        remarks += [
            f"{error} The boxes are written where they were found." for error in _lost(project)
        ]
    for remark in remarks:
        say(remark)
    if rejected := sum(int((table.statuses == "rejected").sum()) for table in tables):
        say(f"{rejected:,} of these are rejected.")
    least = {name: run.min_score for run in project.runs for name in run.thresholds}
    if above := [least[name] for name, score in overrides.items() if score < least.get(name, 0)]:
        say(f"The run kept no candidate under {max(above):g}.")
    by_date: dict[str, Counter[str]] = {}
    for survey, table in zip(project.surveys_on(arguments.date), tables, strict=True):
        counts = by_date.setdefault(survey.date, Counter())
        counts.update(table.classes)
        counts.update(dict.fromkeys(survey.searched_classes(), 0))
    print_counts(by_date, f" -> {export.path}")
    return 0


def _lost(project: Project) -> list[SkytallyError]:
    """The content of a single scene is checked too, which for many would take too long."""
    if len(project.scenes) > 1:
        return list(project.missing_scenes().values())[:_MOST_NAMED]
    try:
        locate(project.scene, project.path)
    except SkytallyError as error:
        return [error]
    return []
