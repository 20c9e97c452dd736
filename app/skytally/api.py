"""The public names, which `skytally` offers as its own."""

from skytally.analysis.audit import Audit
from skytally.geo.crs import allow_ballpark
from skytally.project.project import Project
from skytally.workflows.compare import compare
from skytally.workflows.count import count
from skytally.workflows.detect import detect
from skytally.workflows.report import report

__all__ = ["Audit", "Project", "allow_ballpark", "compare", "count", "detect", "report"]
