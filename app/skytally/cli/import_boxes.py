"""`skytally import`."""

from argparse import Namespace

from skytally.project.project import Project
from skytally.raster.scene import SceneOptions


def run(arguments: Namespace) -> int:
    if arguments.scene and not arguments.project.exists():
        options = SceneOptions(arguments.gsd, arguments.scene_crs, arguments.bands)
        project = Project.create(arguments.scene, date=arguments.date, options=options)
    else:
        project = Project.open(arguments.project)
    with project:
        names = "class_field", "class_name", "layer", "absent", "date"
        plan = project.plan_import(arguments.file, **{n: getattr(arguments, n) for n in names})
        project.import_boxes(plan)
        project.save_as(arguments.project)
        print(plan.summary(project.counted()))
    return 0
