"""`skytally scenes`."""

from argparse import Namespace

from skytally.cli.output import say
from skytally.project.project import Project


def run(arguments: Namespace) -> int:
    with Project.open(arguments.project) as project:
        if arguments.remove:
            project.remove_scenes(
                arguments.remove, discard_corrections=arguments.discard_corrections
            )
        if arguments.set_date:
            date, *scenes = arguments.set_date
            project.set_date(scenes or project.scenes, date)
        missing = project.missing_scenes()
    for site in project.sites:
        for date, survey in site.surveys.items():
            for number, scene in sorted(survey.scenes.items()):
                state = "\tmissing" if number in missing else ""
                print(f"{site.name}\t{date or 'undated'}\t{scene.path}{state}")
    for reason in dict.fromkeys(project.unreadable.values()):
        say(reason)
    return 0
