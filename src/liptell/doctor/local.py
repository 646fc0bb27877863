"""Checks of this machine and of the workspace's files. Each imports what it needs."""

import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import distributions, version
from pathlib import Path

from liptell.core.cores import cores
from liptell.core.extras import EXTRAS, install_line, packages
from liptell.core.layout import INTAKE_MANIFEST, PARAMS
from liptell.core.settings import read_params
from liptell.doctor.finding import Finding
from liptell.stages.configuration import family_configs
from liptell.workspace.create import TEMPLATE_FILES

LOW_GIGABYTES, NO_GIGABYTES = 10, 1
NODE_SECONDS = 15
KEYS = r"(?im)^\s*(\w*(?:secret|password|token|account_key|connection_string)\w*)\s*=|://\S+:\S+@"


def extras(_: Path) -> Finding:
    here = {re.sub(r"[-_.]+", "-", each.name).lower() for each in distributions()}
    have, lack = ([name for name in EXTRAS if (packages(name) <= here) == x] for x in (True, False))
    said = f"liptell {version('liptell')}, with {', '.join(have) or 'no extra'}."
    if lack:
        return Finding("off", said, f"For the rest: {install_line(*lack)}")
    return Finding("ok", said)


def gpu(_: Path) -> Finding:
    import torch

    if names := [torch.cuda.get_device_name(i) for i in range(torch.cuda.device_count())]:
        return Finding("ok", f"torch {torch.__version__} has {', '.join(names)}.")
    said = f"torch {torch.__version__} finds none, and uses {cores()} processor cores."
    if shutil.which("nvidia-smi"):
        fix = "There is a driver. Check CUDA_VISIBLE_DEVICES, and that torch's CUDA suits it."
        return Finding("warning", said, fix)
    return Finding("off", said)


def disk(root: Path) -> Finding:
    free = {f: shutil.disk_usage(f).free / 1e9 for f in (root, Path(tempfile.gettempdir()))}
    said = ", ".join(f"{size:.1f} GB free in {folder}" for folder, size in free.items()) + "."
    if (least := min(free.values())) >= LOW_GIGABYTES:
        return Finding("ok", said)
    fix = "Make room. `dvc gc --workspace --not-in-remote` drops old outputs that were pushed."
    return Finding("error" if least < NO_GIGABYTES else "warning", said, fix)


def workspace(root: Path) -> Finding:
    from liptell.workspace.changes import unfinished

    if missing := [name for name in TEMPLATE_FILES if not (root / name).exists()]:
        fix = "Copy what you need from a new workspace, made with `liptell init`."
        return Finding("warning", f"{root} lacks {', '.join(missing)}.", fix)
    if changed := unfinished(root):
        fix = "Unattended runs stop until you commit these, or use them with `liptell run`."
        return Finding("warning", f"There are changes to {', '.join(changed)}.", fix)
    return Finding("ok", str(root))


def params(root: Path) -> Finding:
    families = family_configs(settings := read_params(root / PARAMS))
    for name, dataset in settings.datasets.items():
        if name not in settings.generate and not (root / dataset.manifest).exists():
            fix = f"`dvc pull` fetches it. If it is gone, delete `datasets.{name}`."
            return Finding("warning", f"{dataset.manifest} is not here.", fix)
    if not settings.datasets and not (root / INTAKE_MANIFEST).exists():
        return Finding("warning", "There is no data yet.", "Add some with `liptell data add PATH`.")
    return Finding("ok", f"It trains {', '.join(families)}.")


def secrets(root: Path) -> Finding:
    from liptell.registry.recipe import SETTINGS, git_paths

    if found := re.search(KEYS, (root / SETTINGS).read_text("utf-8")):
        fix = "Move it with `dvc remote modify --local`, and replace it if it was ever committed."
        return Finding(
            "error", f"{SETTINGS} goes into git, and has a {found[1] or 'password'}.", fix
        )
    if tracked := git_paths(root, "ls-files", "--", ".env", f"{SETTINGS}.local"):
        fix = f"Run `git rm --cached {tracked[0]}`, and replace the secrets in it."
        return Finding("error", f"{tracked[0]} is in git.", fix)
    return Finding("ok", "Neither .env nor a remote's key is in git.")


def torchrun(root: Path) -> Finding:
    import torch

    settings, gpus = read_params(root / PARAMS).torchrun, torch.cuda.device_count()
    if gpus and settings.processes != gpus:
        said = f"torchrun.processes is {settings.processes}, and this node has {gpus} GPUs."
        return Finding(
            "error" if settings.processes > gpus else "warning", said, f"Set it to {gpus}."
        )
    if settings.ranks == 1:
        return Finding("off", "Training runs in one process.")
    if not gpus and settings.processes > cores():
        said = f"torchrun.processes is {settings.processes}, on {cores()} cores and no GPU."
        return Finding("warning", said, "Lower it.")
    needs = f"test -f {shlex.quote(str(root / PARAMS))} -a -x {shlex.quote(sys.executable)}"
    for way in settings.other_nodes:
        command = [*shlex.split(way), needs]
        if subprocess.run(command, input=b"", capture_output=True, timeout=NODE_SECONDS).returncode:
            fix = "It must ask for no password, and have both at the same paths as this node."
            return Finding("error", f"`{way}` finds no {root} or no {sys.executable}.", fix)
    return Finding("ok", f"{settings.ranks} processes, {settings.processes} on each node.")
