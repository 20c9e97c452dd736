"""`skytally export`."""

from argparse import Namespace
from collections import Counter
from pathlib import Path

from skytally._util.words import tally
from skytally.cli.output import plan_export, say
from skytally.errors import SkytallyError
from skytally.project.project import Project
from skytally.project.scene_link import locate, scene_name
from skytally.workflows.detect import spell_out


def run(arguments: Namespace) -> int:
    with Project.open(arguments.project) as project:
        export = plan_export(arguments, Path(scene_name(project.scene)).stem)
        overrides = spell_out(dict(arguments.threshold), project.classes)
        features = project.feature_table(rejected=arguments.rejected, overrides=overrides)
        remarks = export.write(features) + project.caveats()
        try:
            locate(project.scene, project.path)
        except SkytallyError as error:
            remarks.append(f"{error} The boxes are written where they were found.")
    for remark in remarks:
        say(remark)
    if rejected := int((features.statuses == "rejected").sum()):
        say(f"{rejected:,} of these are rejected.")
    min_scores = {name: run.min_score for run in project.runs for name in run.thresholds}
    if above := [
        min_scores[name] for name, score in overrides.items() if score < min_scores.get(name, 0)
    ]:
        say(f"The run kept no candidate under {max(above):g}.")
    print(f"{tally(Counter(features.classes))} -> {export.path}")
    return 0
