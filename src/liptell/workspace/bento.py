"""Packing a model and the service as a Bento, and trying it."""

import os
import shutil
import socket
import subprocess
import sys
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
from botocore.exceptions import BotoCoreError
from ruamel.yaml import YAML

from liptell.bundle import CARD, WEIGHTS, names_a_folder, read_card
from liptell.core.errors import LiptellError, TransientError
from liptell.core.files import atomic, digest
from liptell.core.layout import find_workspace
from liptell.family import own
from liptell.family.lookup import as_trained, family_folders
from liptell.forge.demo.performance import perform
from liptell.inference.detector import Detector
from liptell.media.encode import write_mp4
from liptell.serving.settings import NEEDS_GPU, PACKED_MODEL, PREFIX
from liptell.workspace.create import template_root
from liptell.workspace.processes import HOST, START_SECONDS, Processes

PACKAGE = Path(__file__).parents[1]
REQUIREMENTS = PACKAGE / "serving" / "requirements.txt"
"""The `serve` extra as uv.lock has it. `make requirements` writes it, and `make lint` checks it."""
CUDA_ONLY = ("cuda-", "nvidia-cu", "nvidia-n", "triton=")
NOT_SERVED = (
    "bench",
    "cli",
    "datasets",
    "doctor",
    "evaluation",
    "forge",
    "stages",
    "validation",
    "workspace",
)
TRIED = "tried"
"""An empty file in a Bento that is whole, and has served a verdict."""
SCORE_TOLERANCE = 0.01


def make_bento(ref: str, gpu: bool, export: str | None = None) -> str:
    """Returns its tag, which depends on its content. Only a Bento that works is kept."""
    home = Path(os.environ.get("BENTOML_HOME") or "~/bentoml").expanduser().absolute()
    with TemporaryDirectory() as scratch:
        context = Path(scratch, "context")
        tag = _gather(context, ref, gpu)
        folder = home.joinpath("bentos", *tag.split(":"))
        if not (folder / TRIED).exists():
            shutil.rmtree(folder, ignore_errors=True)  # what a build that was cut short left
            _build(context, tag, home)
            try:
                _try(folder, Path(scratch, "trial"))
            except LiptellError:
                _bentoml("delete", "--yes", tag, context=context, home=home)
                raise
            (folder / TRIED).touch()
    if export:
        _export(tag, export)
    return tag


def _gather(context: Path, ref: str, gpu: bool) -> str:
    """Copy in all that goes into the Bento, and return its tag."""
    model = context / PACKED_MODEL
    model.mkdir(parents=True)
    if names_a_folder(ref):
        for name in (CARD, WEIGHTS):
            shutil.copyfile(Path(ref, name), model / name)
    else:
        from liptell.registry.versions import Registry

        Registry().export(ref, model)
    service = (find_workspace() or template_root()) / "bentos" / "detector" / "service.py"
    shutil.copyfile(service, context / service.name)
    left_out = shutil.ignore_patterns("__pycache__", ".*", *NOT_SERVED)
    shutil.copytree(PACKAGE, context / PACKAGE.name, ignore=left_out)
    for name in (as_trained(m.family, m.code) for m in read_card(model).members if m.code):
        to = context / PACKAGE.name / own.OWN / name
        shutil.copytree(family_folders()[name], to, ignore=shutil.ignore_patterns("__pycache__"))
    if gpu:
        (context / NEEDS_GPU).touch()
    files = sorted(path for path in context.rglob("*") if path.is_file())
    version, variant = read_card(model).version, "gpu" if gpu else "cpu"
    return f"liptell:{f'v{version}-' if version else ''}{variant}-{digest(*files)[:8]}"


def _build(context: Path, tag: str, home: Path) -> None:
    gpu = (context / NEEDS_GPU).exists()
    lists = REQUIREMENTS, *context.glob(f"{PACKAGE.name}/{own.OWN}/*/{own.REQUIREMENTS}")
    pins = [pin for file in lists for pin in file.read_text("utf-8").splitlines() if pin]
    recipe = {
        "service": "service:Service",
        "description": "A liptell detector. Its API is described at /openapi.json.",
        # BentoML's own choice, but for its list of Pythons, which lags behind.
        "docker": {"base_image": f"python:{sysconfig.get_python_version()}-slim"},
        "python": {
            "packages": [pin for pin in pins if gpu or not pin.startswith(CUDA_ONLY)],
            "lock_packages": False,
        },
        # With this, the image's uv takes torch from PyTorch's index, without CUDA's 3 GB.
        "envs": [] if gpu else [{"name": "UV_TORCH_BACKEND", "value": "cpu"}],
    }
    YAML().dump(recipe, context / "bentofile.yaml")
    _bentoml("build", "--version", tag.partition(":")[2], context=context, home=home)


def _bentoml(*arguments: str, context: Path, home: Path) -> None:
    """In a process of its own, since a build imports the service and changes the working folder."""
    command = [sys.executable, "-m", "bentoml", *arguments]
    done = subprocess.run(
        command, cwd=context, env=_environment(home), capture_output=True, text=True
    )
    if done.returncode:
        raise LiptellError(f"`bentoml {arguments[0]}` failed:\n{done.stdout}{done.stderr}")


def _try(folder: Path, scratch: Path) -> None:
    """Serve it in this environment, out of the workspace's reach, and compare a verdict."""
    copy = shutil.copytree(folder, scratch / "bento")
    (copy / "src" / NEEDS_GPU).unlink(missing_ok=True)  # a GPU's Bento may be built without one
    with socket.create_server((HOST, 0)) as vacant:
        port = vacant.getsockname()[1]
    environment = _environment(scratch) | {
        f"{PREFIX}STATE": str(scratch),
        "HF_HUB_OFFLINE": "1",
        "BENTOML_CONTAINERIZED": "true",  # so that it ends if its worker does
    }
    video, url = scratch / "drawn.mp4", f"http://{HOST}:{port}"
    with Processes(scratch, environment) as processes:
        processes.start("The Bento", sys.executable, "-m", "bentoml", "serve", copy, "--port", port)
        write_mp4(video, *perform(0, 0, ""))
        expected = Detector(copy / "src" / PACKED_MODEL).predict(video)
        processes.wait_for("The Bento", f"{url}/readyz")
        with httpx.Client(timeout=START_SECONDS, trust_env=False) as client:
            answer = client.post(f"{url}/predict", files={"video": video.read_bytes()}).json()
    for name in ("model", "reason", "analysed", "score"):
        ours, theirs = expected.model_dump()[name], answer.get(name)
        near = (
            name == "score" and None not in (ours, theirs) and abs(ours - theirs) < SCORE_TOLERANCE
        )
        if ours != theirs and not near:
            raise LiptellError(f"The Bento answered {answer}, and its `{name}` should be {ours}.")


def _environment(home: Path) -> dict[str, str]:
    """Without the operator's log, token and registry."""
    theirs = (PREFIX, "MLFLOW_TRACKING", "BENTOML_HOST", "PYTHONPATH")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(theirs)}
    return kept | {"BENTOML_HOME": str(home)}


def _export(tag: str, folder: str) -> None:
    import bentoml

    name = f"{tag.replace(':', '-')}.bento"
    try:
        if folder.startswith("s3://"):
            bentoml.export_bento(tag, f"{folder.rstrip('/')}/{name}")
        else:
            with atomic(Path(folder, name).absolute()) as draft:
                bentoml.export_bento(tag, str(draft))
    except (BotoCoreError, OSError) as error:
        raise TransientError(f"Cannot export {tag} to {folder}: {error}") from None
