"""Reading the YAML files of settings that people write."""

from pathlib import Path
from typing import Any

import yaml

from yolov5_dist.errors import InputError

MAX_BYTES = 1_000_000
KEPT_TAGS = ("tag:yaml.org,2002:null", "tag:yaml.org,2002:merge")


class SingleKeyLoader(yaml.SafeLoader):
    """Of a key given twice, PyYAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key in (key for key, _ in node.value if key.id == "scalar"):
            if key.value in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"'{key.value}' is given twice", problem_mark=key.start_mark
                )
            seen.add(key.value)
        return super().construct_mapping(node, deep)


class TextLoader(SingleKeyLoader):
    """Leaves values as text, for the setting's type to read: YAML takes `1:4` for 64 and `no` for false."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        start: [(tag, pattern) for tag, pattern in resolvers if tag in KEPT_TAGS]
        for start, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def read_mapping(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over {MAX_BYTES:,} bytes, too large for a file of settings.")
        # Text pasted from a web page often has a no-break space after the colon.
        document = yaml.load(path.read_bytes().replace(":\xa0".encode(), b": "), TextLoader)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except yaml.reader.ReaderError as error:
        raise InputError(f"{path} is not UTF-8 text ({error.reason}). Save it as UTF-8.") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(document, dict | None):
        raise InputError(f"{path} must hold `name: value` lines, with a space after each colon.")
    return document or {}
