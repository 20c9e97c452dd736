"""`skytally import`."""

from argparse import Namespace

from skytally.project.importing import read_boxes
from skytally.project.project import Project


def run(arguments: Namespace) -> int:
    is_new = arguments.scene and not arguments.project.exists()
    with Project.create(arguments.scene) if is_new else Project.open(arguments.project) as project:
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
