"""The part of this package that a registered model carries.

The copy gets a package name of its own, made from its content. Python imports a name once, so under this
package's name a model would run whichever copy came first: an installed release, or another model's.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
CARRIED = (
    "__init__",
    "boxes",
    "errors",
    "images",
    "progress",
    "settings",
    "threads",
    "yaml_files",
    "inference/*",
    "model/*",
)
NAME_PREFIX = "yolov5_model_"
ENTRY = "tracking/served_model"


def write_code(folder: Path, blocks: Mapping[str, str]) -> tuple[Path, Path]:
    """Returns the copy's folder and the entry point."""
    files = sorted(path for pattern in (*CARRIED, ENTRY) for path in PACKAGE.glob(f"{pattern}.py"))
    sources = {path.relative_to(PACKAGE).as_posix(): path.read_text(encoding="utf-8") for path in files}
    sources |= {f"own_blocks/{name}": text for name, text in blocks.items()}
    name = f"{NAME_PREFIX}{hashlib.sha256(json.dumps(sources).encode()).hexdigest()[:12]}"
    entry = folder / "served_model.py"
    for relative, text in sources.items():
        path = entry if relative == f"{ENTRY}.py" else folder / name / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(re.sub(r"\byolov5_dist\b", name, text), encoding="utf-8")
    return folder / name, entry
