"""Never write one format under another's name."""

from pathlib import Path

from ridgeprobe.errors import InvalidInput

FORMATS = frozenset(
    [
        ".c",
        ".cpp",
        ".csv",
        ".docx",
        ".f90",
        ".fmu",
        ".h",
        ".h5",
        ".hdf5",
        ".htm",
        ".html",
        ".jl",
        ".joblib",
        ".jpg",
        ".json",
        ".m",
        ".mat",
        ".md",
        ".nc",
        ".npy",
        ".npz",
        ".ods",
        ".onnx",
        ".parquet",
        ".pdf",
        ".pickle",
        ".pkl",
        ".pmml",
        ".png",
        ".pt",
        ".pth",
        ".py",
        ".svg",
        ".tsv",
        ".xls",
        ".xlsm",
        ".xlsx",
        ".xml",
        ".yaml",
    ]
)


def check_suffix(path: Path, *written: str) -> None:
    """Refuse a suffix that promises a format other than those ``written``."""
    if path.suffix.lower() in FORMATS.difference(written):
        names = " or ".join(written)
        raise InvalidInput(
            f"{path}: ridgeprobe does not write {path.suffix} here: name a {names} file"
        )
