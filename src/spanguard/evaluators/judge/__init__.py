"""The judge: a chat model that scores text against a rubric."""

from pathlib import Path

RUBRICS_FILE = Path(__file__).with_name("rubrics.yaml")
