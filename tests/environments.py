"""Python environments that hold stated requirements and nothing else, made without a network."""

import subprocess
import sys
import sysconfig
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement


def closure(requirements):
    """The installed distributions that these need. Each must be of a version that is asked for."""
    found, seen, pending = {}, set(), [(Requirement(text), "") for text in requirements]
    while pending:
        requirement, extra = pending.pop()
        if requirement.marker and not requirement.marker.evaluate({"extra": extra}):
            continue
        distribution = metadata.distribution(requirement.name)
        assert requirement.specifier.contains(distribution.version, prereleases=True), requirement
        found[distribution.name] = distribution
        for wanted in {"", *requirement.extras}:
            if (distribution.name, wanted) not in seen:
                seen.add((distribution.name, wanted))
                pending += [(Requirement(text), wanted) for text in distribution.requires or ()]
    return found.values()


def environment_with(requirements, folder):
    """Links the packages from this environment into a new one. Returns its interpreter."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": str(folder)}))
    for distribution in closure(requirements):
        names = {line.split(",")[0].split("/")[0] for line in distribution.read_text("RECORD").splitlines()}
        for name in names - {"..", "__pycache__"}:
            if not (packages / name).exists():
                (packages / name).symlink_to(distribution.locate_file(name))
    return folder / "bin" / "python"
