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
    flags += ["--epochs", 50, "--sync-bn", "--float32", "--hyp", "hyp.yaml", "--noplots"]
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
    assert (ranks[0], ranks[-1], len(ranks)) == (2, 1, 50)
    losses = column(alone, "train/obj_loss")
    assert column(result, "train/obj_loss") == pytest.approx(losses, rel=1e-3)
    assert max(losses) > 1.02 * min(losses)


def test_a_cluster_that_can_grow_is_given_time(cluster, shapes, tiny_model, tmp_path):
    flags = [
        "train",
        "--data",
        shapes,
        "--storage",
        tmp_path,
        "--cfg",
        tiny_model,
        "--imgsz",
        64,
        "--epochs",
        1,
        "--noplots",
    ]
    environment = {"RAY_ADDRESS": cluster.address}
    wrong = run_command(*flags, environment=environment | {"RAY_AUTH_TOKEN": "wrong"})
    assert wrong.returncode == 2 and "refused the token" in wrong.stderr

    cluster.order("announce three")
    too_many = run_command(*flags, "--ranks", 4, environment=environment)
    assert too_many.returncode == 2 and "at most 3" in too_many.stderr
    impatient = run_command(*flags, "--ranks", 3, "--wait-minutes", 0, environment=environment)
    assert impatient.returncode == 1 and "had no room" in impatient.stderr

    with started(*flags, "--ranks", 3, "--json", environment=environment) as job:
        wait_for_output(job, "Waiting up to 30 minutes for room for 3")
        cluster.order("add")
        assert job.wait(300) == 0, job.output()
        assert column(last_json(job.output()), "speed/ranks") == [3]
