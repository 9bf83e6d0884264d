"""The failures that explain recognises, a file for each family."""

from lce_build.explain.rules.crashes import CLANG_TRAP, CRASH_RULES
from lce_build.explain.rules.dependencies import DEPENDENCY_RULES
from lce_build.explain.rules.downloads import DOWNLOAD_RULES
from lce_build.explain.rules.environment import ENVIRONMENT_RULES
from lce_build.explain.rules.free_text import FREE_TEXT_RULES, REMARK_RULES
from lce_build.explain.rules.memory import INVALID_SIGNATURE, MEMORY_RULES, RUNNER_LOST
from lce_build.explain.rules.missing_tools import MISSING_TOOL_RULES
from lce_build.explain.rules.old_tools import OLD_TOOL_RULES, SOURCE_NEEDS_NEWER_TOOL
from lce_build.explain.rules.repair import REPAIR_RULES, REPAIR_STEP_RULES
from lce_build.explain.rules.resources import LIMIT_RULES, RESOURCE_RULES
from lce_build.explain.rules.sources import (
    DAMAGED_OBJECT,
    LINK_ERROR,
    SOURCE_ERROR,
    SPLIT_SOURCE_ERROR,
)
from lce_build.explain.rules.unrecognised import GAVE_UP, UNRECOGNISED_RULES
from lce_build.explain.rules.uploads import UPLOAD_RULES

RULES = (
    *LIMIT_RULES,
    INVALID_SIGNATURE,
    *MEMORY_RULES,
    RUNNER_LOST,
    *RESOURCE_RULES,
    CLANG_TRAP,
    *ENVIRONMENT_RULES,
    DAMAGED_OBJECT,
    *CRASH_RULES,
    *REPAIR_RULES,
    *UPLOAD_RULES,
    *DOWNLOAD_RULES,
    *OLD_TOOL_RULES,
    *MISSING_TOOL_RULES,
    *DEPENDENCY_RULES,
    SOURCE_ERROR,
    SPLIT_SOURCE_ERROR,
    LINK_ERROR,
    GAVE_UP,
    *REPAIR_STEP_RULES,
    *FREE_TEXT_RULES,
    *UNRECOGNISED_RULES,
    *REMARK_RULES,
)
"""All rules, the specific before the general, since the first to match a line wins."""

SOURCE_RULES = (SOURCE_NEEDS_NEWER_TOOL, SOURCE_ERROR)
"""The only rules for a line whose words the source may have supplied."""
