"""What changed between two dates."""

from skytally.analysis.change import Comparison
from skytally.project.project import Project
from skytally.workflows.inputs import ProjectOrPath


def compare(
    before: ProjectOrPath, after: ProjectOrPath, *, offset: tuple[float, float] | None = None
) -> Comparison:
    """Match the objects of two dates. The offset is measured on the imagery unless it is given."""
    first, second = (
        each if isinstance(each, Project) else Project.open(each) for each in (before, after)
    )
    return Comparison(first, second, offset)
