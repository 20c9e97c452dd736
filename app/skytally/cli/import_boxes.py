"""`skytally import`."""

from argparse import Namespace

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
            project.placement,
            arguments.class_field,
            arguments.class_name,
            arguments.layer,
        )
        ids = project.import_boxes(boxes)
        project.save_as(arguments.project)
        print(boxes.outcome(ids, project.counted()))
    return 0
