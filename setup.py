"""acl-compute: all five packages as one distribution, put together from their own metadata."""

import re
import runpy
import tomllib
from pathlib import Path

from setuptools import find_namespace_packages, setup

OPTIONAL = ("cl", "gles")  # back ends whose dependencies are extras here

folders = {folder.name.removeprefix("acl-"): folder for folder in sorted(Path("packages").glob("acl-*"))}
settings = {name: tomllib.loads((folder / "pyproject.toml").read_text("utf-8")) for name, folder in folders.items()}
projects = {name: setting["project"] for name, setting in settings.items()}


def third_party(requirements: list[str]) -> set[str]:
    return {requirement for requirement in requirements if not re.match(r"acl[-_]", requirement)}


def requirements_by_extra() -> dict[str | None, list[str]]:
    """None holds what is always needed."""
    groups: dict[str | None, set[str]] = {}
    for name, project in projects.items():
        groups.setdefault(name if name in OPTIONAL else None, set()).update(third_party(project["dependencies"]))
        for extra, requirements in project.get("optional-dependencies", {}).items():
            groups.setdefault(extra, set()).update(third_party(requirements))
    groups["all"] = set().union(*(groups[extra] for extra in groups if extra is not None))
    return {extra: sorted(requirements) for extra, requirements in groups.items()}


def entry_points() -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for project in projects.values():
        for group, entries in {
            "console_scripts": project.get("scripts", {}),
            **project.get("entry-points", {}),
        }.items():
            groups.setdefault(group, []).extend(f"{name} = {target}" for name, target in entries.items())
    return groups


def package_data() -> dict[str, list[str]]:
    patterns: dict[str, list[str]] = {}
    for setting in settings.values():
        for package, globs in setting["tool"]["setuptools"].get("package-data", {}).items():
            patterns.setdefault(package.strip("*"), []).extend(globs)
    return patterns


neon = runpy.run_path(str(folders["neon"] / "setup.py"))
extras = requirements_by_extra()

setup(
    name="acl-compute",
    version=projects["core"]["version"],
    description="Neural network inference on CPUs, OpenCL and OpenGL ES: all the acl packages in one distribution",
    long_description=Path("README.md").read_text("utf-8"),
    long_description_content_type="text/markdown",
    license_expression=projects["core"]["license"],
    python_requires=projects["core"]["requires-python"],
    install_requires=extras.pop(None),
    extras_require=extras,
    entry_points=entry_points(),
    packages=[
        package
        for name, folder in folders.items()
        for package in find_namespace_packages(str(folder / "src"), include=[f"acl.{name}", f"acl.{name}.*"])
    ],
    package_dir={f"acl.{name}": str(folder / "src" / "acl" / name) for name, folder in folders.items()},
    package_data=package_data(),
    ext_modules=neon["extensions"](folders["neon"]),
    options=neon["OPTIONS"],
    cmdclass=neon["COMMANDS"],
)
