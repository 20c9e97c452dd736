"""What changed between two dates."""

from contextlib import ExitStack

from skytally.analysis.job_change import JobComparison
from skytally.errors import SkytallyError
from skytally.workflows.inputs import ProjectOrPath, opened_project


def compare(
    before: ProjectOrPath,
    after: ProjectOrPath | None = None,
    *,
    dates: tuple[str, str] | None = None,
    offset: tuple[float, float] | None = None,
) -> JobComparison:
    """Match the objects of two dates, one to one.

    Args:
        before: A project of several dates, or the earlier of two projects. Each is a `Project` or
            the path of one.
        after: The later of two projects.
        dates: The earlier and the later date of one project. It may be left out if the project
            has just two.
        offset: Metres east and north that the later imagery lies from the earlier. By default it
            is measured at each site.

    Returns:
        A comparison, with `objects()`, `counts()`, `totals()`, `offset`, `warnings` and
        `export(path)`.
    """
    with ExitStack() as stack:
        project = stack.enter_context(opened_project(before))
        if after is not None:
            if dates:
                raise SkytallyError("Compare either two projects, or two dates of one project.")
            later = stack.enter_context(opened_project(after))
            return JobComparison.of_projects(project, later, offset)
        chosen = project.dates if dates is None else dates
        if len(chosen) != 2:
            known = ", ".join(date or "undated" for date in project.dates)
            raise SkytallyError(
                f"Name a second project, or two of this project's dates: {known}.", "dates"
            )
        return JobComparison(project, chosen[0], chosen[1], offset)
