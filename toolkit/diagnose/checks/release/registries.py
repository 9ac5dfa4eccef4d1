"""One registry for each stage of `verify`, because a stage's findings decide if the next runs.

For example, an artifact with an unsafe path is never installed for the consumers.
"""

from toolkit.artifacts.discovery import DirectoryScan
from toolkit.diagnose.analysis.dependency_symbols import DependencyAnalysis
from toolkit.diagnose.analysis.release import ArtifactAnalysis, ConsumerRun, ReleaseComparison
from toolkit.diagnose.checks.registry import CheckRegistry

_PACKAGE = "toolkit.diagnose.checks.release"

DIRECTORY_CHECKS = CheckRegistry[DirectoryScan](_PACKAGE, ["directories"])
ARTIFACT_CHECKS = CheckRegistry[ArtifactAnalysis](_PACKAGE, ["variant", "contents"])
DEPENDENCY_CHECKS = CheckRegistry[DependencyAnalysis](_PACKAGE, ["dependencies"])
COMPARISON_CHECKS = CheckRegistry[ReleaseComparison](_PACKAGE, ["regressions"])
CONSUMER_CHECKS = CheckRegistry[ConsumerRun](_PACKAGE, ["consumers"])
