"""Environments that hold only some of the packages that are installed here."""

import sysconfig
import venv
from importlib import metadata
from pathlib import Path


def site_of(home):
    return Path(sysconfig.get_path("purelib", "venv", {"base": home}))


def python_with(home, distributions):
    venv.create(home, symlinks=True)
    for found in map(metadata.distribution, distributions):
        for top in {path.parts[0] for path in found.files} - {"..", "__pycache__"}:
            (site_of(home) / top).symlink_to(found.locate_file(top))
    return home / "bin" / "python"
