import os

import pytest
from samples import SHARED, write_video

# A developer's own servers and token must never be touched by a test.
for name in list(os.environ):
    if name.startswith(
        ("MLFLOW_TRACKING", "MLFLOW_REGISTRY", "PREFECT_API", "PREFECT_HOME", "LIPTELL_")
    ):
        del os.environ[name]
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


@pytest.fixture(scope="session")
def talking(tmp_path_factory):
    """A real-labelled demo video of 2.4 s."""
    return write_video(tmp_path_factory.mktemp("videos") / "talking.mp4")


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the real recordings are not beside this checkout")
    return SHARED
