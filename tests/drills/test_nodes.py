import os
import shutil

import pytest

from tests.commands import column, last_json, run_command, run_json, started, upload, wait_for_output

pytestmark = pytest.mark.drill


def test_losing_a_node_changes_neither_the_batch_nor_the_samples(
    cluster, bucket, shapes, tiny_model, tmp_path
):
    upload(shapes, f"{bucket}/data")
    # With statistics over the whole batch and a small rate, an epoch's loss depends on its samples alone.
    (cluster.private / "hyp.yaml").write_text("lr0: 1e-4\nwarmup_bias_lr: 0", encoding="utf-8")
    flags = ["--data", f"{bucket}/data", "--cfg", shutil.copy(tiny_model, cluster.private), "--imgsz", 64]
    flags += ["--epochs", 24, "--sync-bn", "--float32", "--hyp", "hyp.yaml", "--noplots"]
    on_cluster = {"environment": {"RAY_ADDRESS": cluster.address}, "cwd": cluster.private}

    if os.geteuid() == 0:
        refused = run_command("train", *flags, **on_cluster)
        assert refused.returncode == 2 and "is not visible on the node" in refused.stderr

    with started(
        "run", *flags, "--storage", f"{bucket}/runs", "--ranks", "1:2", "--json", **on_cluster
    ) as job:
        wait_for_output(job, "Epoch", 2)
        cluster.order("drain")
        wait_for_output(job, "about to be taken away")
        cluster.order("kill")
        assert job.wait(400) == 0, job.output()
        result = last_json(job.output())
    alone = run_json("train", *flags, "--storage", tmp_path / "alone", cwd=cluster.private)

    ranks = column(result, "speed/ranks")
    assert (ranks[0], ranks[-1], len(ranks)) == (2, 1, 24)
    losses = column(alone, "train/obj_loss")
    assert column(result, "train/obj_loss") == pytest.approx(losses, rel=1e-4)
    assert max(losses) > 1.02 * min(losses)
