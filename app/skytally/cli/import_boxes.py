"""`skytally import`."""

from argparse import Namespace

from skytally.project.import_merge import plan_import
from skytally.project.importing import read_boxes
from skytally.project.project import Project
from skytally.raster.scene import Scene, SceneOptions


def run(arguments: Namespace) -> int:
    if arguments.scene and not arguments.project.exists():
        options = SceneOptions(arguments.gsd, arguments.scene_crs, arguments.bands)
        with Scene(arguments.scene, options) as scene:
            project = Project.create(scene)
    else:
        project = Project.open(arguments.project)
    with project:
        boxes = read_boxes(
            arguments.file,
            project.georeference,
            arguments.class_field,
            arguments.class_name,
            arguments.layer,
        )
        plan = plan_import(project, boxes, arguments.absent)
        project.import_boxes(plan)
        project.save_as(arguments.project)
        print(plan.summary(project.counted()))
    return 0
