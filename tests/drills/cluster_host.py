"""Hosts a Ray cluster on loopback: a head without CPUs, and nodes of one CPU with a cache folder each.

It obeys lines on standard input, and stops the cluster when that closes.
"""

import os
import sys
import time

from ray._raylet import GcsClient
from ray.cluster_utils import Cluster
from ray.core.generated.autoscaler_pb2 import ClusterConfig, NodeGroupConfig

PREEMPTION = 2
QUICK_DEATH = {
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 1000,
    "health_check_timeout_ms": 5000,
    "health_check_failure_threshold": 3,
}


def add_node(cluster, **options):
    name = f"node-{len(cluster.list_all_nodes())}"
    os.environ["YOLOV5_DIST_CACHE"] = f"{os.environ['HOME']}/{name}"
    return cluster.add_node(object_store_memory=2**27, **options)


def main(dashboard_port):
    cluster = Cluster()
    dashboard = {"include_dashboard": True, "dashboard_host": "127.0.0.1", "dashboard_port": dashboard_port}
    try:
        add_node(cluster, num_cpus=0, _system_config=QUICK_DEATH, **dashboard)
        nodes = [add_node(cluster, num_cpus=1) for _ in range(2)]
        print(cluster.address, flush=True)
        for order in map(str.strip, sys.stdin):
            if order == "drain":
                GcsClient(address=cluster.address).drain_node(
                    nodes[-1].node_id, PREEMPTION, "spot", int(time.time() + 600) * 1000
                )
            elif order == "kill":
                cluster.remove_node(nodes.pop(), allow_graceful=False)
            elif order == "announce three":
                # What an autoscaler tells the cluster of its limits.
                groups = [NodeGroupConfig(name="workers", resources={"CPU": 1}, max_count=3)]
                GcsClient(address=cluster.address).report_cluster_config(
                    ClusterConfig(node_group_configs=groups).SerializeToString()
                )
            elif order == "add":
                nodes.append(add_node(cluster, num_cpus=1))
            print("done", flush=True)
    finally:
        cluster.shutdown()


if __name__ == "__main__":
    main(int(sys.argv[1]))
