"""The alert rules, run by Prometheus's own tool on made-up series."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from ruamel.yaml import YAML

FOLDER = Path(__file__).parents[1] / "monitoring"
RULES = YAML(typ="safe").load(FOLDER / "alerts.yml")["groups"][0]["rules"]
SECONDS = 'liptell_stage_seconds_{}{{stage="total"{}}}'
# Each is a value a minute, for two hours: "first+step".
HEALTHY = {
    'up{job="liptell"}': "1+0",
    'liptell_verdicts_total{label="real"}': "0+9",
    'liptell_verdicts_total{label="inconclusive"}': "0+1",
    'liptell_refusals_total{status="422"}': "0+1",
    'liptell_refusals_total{status="429"}': "3+0",
    'liptell_refusals_total{status="503"}': "1+0",
    SECONDS.format("bucket", ',le="10"'): "0+10",
    SECONDS.format("bucket", ',le="60"'): "0+10",
    SECONDS.format("bucket", ',le="+Inf"'): "0+10",
    SECONDS.format("count", ""): "0+10",
    'liptell_queue_depth{queue="jobs"}': "2+0",
    "liptell_log_dropped_total": "1+0",
    "liptell_model_load_failures_total": "1+0",
    'liptell_model_version{instance="a"}': "2+0",
    'liptell_model_version{instance="b"}': "2+0",
    'liptell_shadow_total{label="real",shadow_label="real"}': "0+9",
    'liptell_shadow_total{label="real",shadow_label="fake"}': "0+1",
}
FAULTS = {
    "LiptellDown": {'up{job="liptell"}': "0+0"},
    "LiptellFailing": {'liptell_refusals_total{status="503"}': "0+1"},
    "LiptellShedding": {'liptell_refusals_total{status="429"}': "0+1"},
    "LiptellSlow": {SECONDS.format("bucket", ',le="10"'): "0+5"},
    "LiptellJobsWaiting": {'liptell_queue_depth{queue="jobs"}': "12+0"},
    "LiptellInconclusive": {'liptell_verdicts_total{label="inconclusive"}': "0+5"},
    "LiptellUnreadable": {'liptell_refusals_total{status="422"}': "0+4"},
    "LiptellLogDropping": {"liptell_log_dropped_total": "0+1"},
    "LiptellModelNotLoaded": {"liptell_model_load_failures_total": "0+1"},
    "LiptellVersionsDiffer": {'liptell_model_version{instance="b"}': "1+0"},
    "LiptellShadowDisagrees": {'liptell_shadow_total{label="real",shadow_label="fake"}': "0+5"},
}

pytestmark = pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not on PATH")


def test_the_configuration_is_valid():
    subprocess.run(["promtool", "check", "config", FOLDER / "prometheus.yml"], check=True)


def test_each_fault_fires_its_alert_and_no_other(tmp_path):
    def case(changes, alerts):
        series = [{"series": k, "values": f"{v}x120"} for k, v in (HEALTHY | changes).items()]
        expected = {
            "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
            "eval_time": "2h",
            "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in alerts],
        }
        return {"interval": "1m", "input_series": series, "promql_expr_test": [expected]}

    cases = [case({}, []), *(case(FAULTS[rule["alert"]], [rule["alert"]]) for rule in RULES)]
    file = tmp_path / "cases.yml"
    file.write_text(json.dumps({"rule_files": [str(FOLDER / "alerts.yml")], "tests": cases}))
    subprocess.run(["promtool", "test", "rules", file], check=True)
