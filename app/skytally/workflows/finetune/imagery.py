"""The imagery under a job's labels. One scene that cannot be read stops nothing else."""

from collections.abc import Iterator
from contextlib import contextmanager

import shapely

from skytally.errors import SkytallyError
from skytally.project.survey import Survey
from skytally.raster.base import Raster


@contextmanager
def noting_failure(survey: Survey, remarks: list[str]) -> Iterator[None]:
    """In a job of several scenes, an error becomes a remark."""
    try:
        yield
    except SkytallyError as error:
        if len(survey.project.scenes) == 1:
            raise
        remarks.append(f"Left out: {error}")


def is_unread(scene: Raster, ground: shapely.Geometry, remarks: list[str]) -> bool:
    """Whether a scene there has failed, so that its labels would lie on a blank picture."""
    if not (scene.unread(ground) & ground).area:
        return False
    remarks.extend(f"Left out: {reason}" for reason in scene.failures.values())
    return True
