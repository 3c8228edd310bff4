from dataclasses import dataclass

from yolov5_dist.settings import setting


@dataclass(frozen=True, kw_only=True)
class ClusterSettings:
    ranks: str | None = setting(
        None,
        help="Training processes: N, or MIN:MAX to follow the cluster; every GPU, else one, unless given",
    )
    device: str | None = setting(None, help="cpu, cuda, or GPU numbers such as 0,1; GPUs if there are any")
    wait_minutes: float = setting(
        30.0, help="How long to wait for a cluster to grow, or for busy nodes", ge=0
    )
