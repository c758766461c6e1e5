"""The example configs in collector-config/."""

import re
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "collector-config"


def stand_in_variables(text):
    """A value for each environment variable that a config refers to."""
    return {name: f"value-of-{name}" for name in re.findall(r"\$\{env:(\w+)\}", text)}
