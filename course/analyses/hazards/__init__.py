"""The hazard checker. Importing it puts it on every simulated launch."""

from course.analyses.hazards.checker import HazardChecker
from course.analyses.hazards.findings import Finding, collect_findings
from course.simulator import events

__all__ = ["Finding", "collect_findings"]

events.observers.insert(0, HazardChecker())
