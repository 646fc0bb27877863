"""Going back to what made a version."""

from pathlib import Path
from tempfile import TemporaryDirectory

from liptell.core.files import require_unused
from liptell.registry.recipe import LIBRARIES, RECIPE, libraries
from liptell.registry.versions import Registry
from liptell.workspace.pipeline import dvc
from liptell.workspace.remote import fetch_recipe, has_remote
from liptell.workspace.unpack import unpack


def restore(root: Path, ref: str, folder: Path) -> list[str]:
    """Make a version's workspace in `folder`. Returns the libraries that it had and this lacks."""
    require_unused(folder)
    folder, registry = folder.resolve(), Registry()
    if registry.versions() or not has_remote(root):
        with registry.recipe(registry.get(ref)) as recipe:
            unpack(recipe, folder, root)
    else:
        with TemporaryDirectory() as scratch:
            fetch_recipe(root, ref, Path(scratch, RECIPE))
            unpack(Path(scratch, RECIPE), folder, root)
    command = "pull" if has_remote(root) else "checkout"
    failure = f"Some data or outputs are missing. Once they can be had, run `dvc pull` in {folder}."
    dvc(folder, command, failure=failure)
    return sorted(set((folder / LIBRARIES).read_text("utf-8").split()) - libraries())
