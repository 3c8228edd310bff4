"""Messages between the leading rank and the driver, through Ray's key-value store.

`ray.train.report` would make the ranks wait for each other and for the controller, and an actor would cost
another process.
"""

import json
import secrets
from dataclasses import dataclass, field
from typing import Any

NAMESPACE = "yolov5-dist"


@dataclass(frozen=True)
class Channel:
    """Keeps the latest message on each topic."""

    name: str = field(default_factory=lambda: secrets.token_hex(8))

    def put(self, topic: str, message: Any) -> None:
        from ray.experimental.internal_kv import _internal_kv_put

        _internal_kv_put(f"{self.name}/{topic}", json.dumps(message), namespace=NAMESPACE)

    def get(self, topic: str) -> Any:
        from ray.experimental.internal_kv import _internal_kv_get

        return json.loads(_internal_kv_get(f"{self.name}/{topic}", namespace=NAMESPACE) or "null")

    def take(self, topic: str) -> Any:
        """The message, if it is new. One that arrives during the call is seen by the next."""
        from ray.experimental.internal_kv import _internal_kv_del

        return self.get(topic) if _internal_kv_del(f"{self.name}/{topic}/new", namespace=NAMESPACE) else None

    def post(self, topic: str, message: Any) -> None:
        """A `put` that `take` will see."""
        self.put(topic, message)
        self.put(f"{topic}/new", True)

    def clear(self) -> None:
        from ray.experimental.internal_kv import _internal_kv_del

        _internal_kv_del(f"{self.name}/", del_by_prefix=True, namespace=NAMESPACE)
