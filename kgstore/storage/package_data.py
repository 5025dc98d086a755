"""Locating the data directories that are distributed with the package."""

from pathlib import Path


def find_data_directory(name: str) -> Path:
    """Return `cypher` or `migrations`, inside the package in a wheel or beside it in a checkout."""
    package_directory = Path(__file__).parents[1]
    if (package_directory / name).is_dir():
        return package_directory / name
    return package_directory.parent / name
