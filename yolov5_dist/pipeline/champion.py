"""Moving the champion alias, always with a record on the versions."""

import json
from datetime import UTC, datetime
from typing import Any

from yolov5_dist.errors import InputError
from yolov5_dist.pipeline.registry_settings import PromoteJob, RollbackJob
from yolov5_dist.storage import locate
from yolov5_dist.tracking.registry import Registry, Version, existing_server


def crown(registry: Registry, version: Version, previous: Version | None, by: str, reason: str = "") -> None:
    """The record comes first, so that a champion always says what it replaced."""
    replaced = {"previous_champion": previous.number if previous else ""}
    registry.tag(version, replaced | record("promoted", by, reason, previous))
    registry.crown(version)


def record(event: str, by: str, reason: str, previous: Version | None) -> dict[str, str]:
    # Colons are not allowed in a tag's name on Windows.
    moment = datetime.now(UTC).strftime("%Y-%m-%dT%H%M%S.%fZ")
    facts = {
        "event": event,
        "by": by,
        "reason": reason[:1000],
        "champion_before": previous and previous.number,
    }
    return {f"history.{moment}": json.dumps(facts)}


def promote(job: PromoteJob) -> dict[str, Any]:
    registry = Registry(existing_server(locate(job.storage)), job.model_name)
    version, champion = registry.version(str(job.version)), registry.aliased()
    registry.weights_path(version)
    if not champion or champion.number != version.number:
        crown(registry, registry.tag(version, {"rolled_back": ""}), champion, "hand", job.reason)
    return moved(version, champion)


def rollback(job: RollbackJob) -> dict[str, Any]:
    registry = Registry(existing_server(locate(job.storage)), job.model_name)
    if (champion := registry.aliased()) is None:
        raise InputError(f"'{job.model_name}' has no champion in {registry.server}. Check the name.")
    restored = predecessor(registry, champion)
    registry.tag(champion, {"rolled_back": "true"} | record("rolled back", "hand", job.reason, champion))
    # It keeps its own previous champion, so that a second rollback goes further back.
    registry.tag(restored, record("restored", "hand", job.reason, champion))
    registry.crown(restored)
    return moved(restored, champion)


def predecessor(registry: Registry, champion: Version) -> Version:
    """The last champion before this one that was not itself rolled back."""
    version, visited = champion, {champion.number}
    while (number := version.tags.get("previous_champion")) and number not in visited:
        visited.add(number)
        version = registry.version(number)
        if not version.tags.get("rolled_back"):
            return version
    raise InputError(f"No earlier champion precedes {champion}. Choose a version with `promote`.")


def moved(version: Version, previous: Version | None) -> dict[str, Any]:
    return {
        "model_name": version.name,
        "model_version": version.number,
        "previous": previous and previous.number,
    }
