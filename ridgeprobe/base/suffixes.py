"""Never write one format under another's name."""

import re
from pathlib import Path

from ridgeprobe.errors import InvalidInput

FORMATS = re.compile(
    r"\.(c|cpp|f90|h|jl|m|py|fmu|onnx|pmml|joblib|pickle|pkl|pth?|np[yz]|mat|h5|hdf5|nc"
    r"|csv|tsv|xl[st][xmb]?|ods|arrow|feather|parquet|db|sqlite|json|toml|xml|ya?ml"
    r"|docx|html?|md|pdf|jpg|png|svg|bz2|gz|xz|zip)"
)


def check_suffix(path: Path, *written: str) -> None:
    """Refuse a suffix that promises a format other than those ``written``."""
    if (suffix := path.suffix.lower()) not in written and FORMATS.fullmatch(suffix):
        names = " or ".join(written)
        raise InvalidInput(
            f"{path}: ridgeprobe does not write {path.suffix} here: name a {names} file"
        )
