"""The alert rules and the dashboard use only metrics and labels that spanguard has."""

import json
import re

import pytest
import yaml
from prometheus_client.metrics import MetricWrapperBase

from spanguard import metrics
from tests.support.examples import EXAMPLES

RULES = [
    rule
    for group in yaml.safe_load((EXAMPLES / "monitoring/alerts.yaml").read_text())["groups"]
    for rule in group["rules"]
]
DASHBOARD = json.loads((EXAMPLES / "monitoring/dashboard.json").read_text())
QUERIES = {
    **{rule["alert"]: f"{rule['expr']} {rule['annotations']['summary']}" for rule in RULES},
    **{
        f"{panel['title']} {target['refId']}": f"{target['expr']} {target['legendFormat']}"
        for panel in DASHBOARD["panels"]
        for target in panel["targets"]
    },
    **{each["name"]: each["query"] for each in DASHBOARD["templating"]["list"] if each["type"] == "query"},
}
SUFFIXES = {"counter": "_total", "gauge": "", "histogram": "_bucket"}
ADDED_BY_PROMETHEUS = {"job", "instance"}


def labels_by_series():
    series = {"up": set()}
    for metric in vars(metrics).values():
        if isinstance(metric, MetricWrapperBase):
            [family] = metric.describe()
            bucket = ["le"] if family.type == "histogram" else []
            series[family.name + SUFFIXES[family.type]] = {*metric._labelnames, *bucket}
    return series


def labels_in(query):
    groupings = re.findall(r"by \(([^)]*)\)", query) + re.findall(r"label_values\(\w+, (\w+)\)", query)
    named = re.findall(r'(\w+)(?:=~?|!=)"', query) + re.findall(r"\$labels\.(\w+)", query)
    return {*named, *re.findall(r"\{\{(\w+)\}\}", query), *re.findall(r"\w+", " ".join(groupings))}


@pytest.mark.parametrize("name", QUERIES)
def test_metrics_and_labels_exist(name):
    known = labels_by_series()
    used = set(re.findall(r"\bspanguard_\w+|\bup(?=\{)", QUERIES[name]))

    assert used
    assert used <= known.keys()
    assert labels_in(QUERIES[name]) <= ADDED_BY_PROMETHEUS.union(*(known[series] for series in used))
