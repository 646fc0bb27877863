"""One folder a detector family: these, and those of the workspace."""

from liptell.family.own import code_folders

# Here, so that a process that only unpickles a network finds its code too.
__path__ += map(str, code_folders())
