"""The tools that liptell runs report their use unless told not to. This is where they are told."""

import os

SWITCHES = {
    "DO_NOT_TRACK": "1",
    "BENTOML_DO_NOT_TRACK": "True",  # it does not accept "1"
    "DVC_NO_ANALYTICS": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "OPENVINO_TELEMETRY_OPTOUT": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
}


def switch_off_telemetry() -> None:
    """For this process and its children. A variable that the user has set is left alone."""
    for name, value in SWITCHES.items():
        os.environ.setdefault(name, value)
