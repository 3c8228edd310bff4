from yolov5_dist.storage import locate
from yolov5_dist.tracking.run_log import RunLog
from yolov5_dist.tracking.server import connect


def test_a_resumed_run_logs_nothing_twice(tmp_path):
    server = connect(locate(tmp_path))
    log = RunLog.create(server, "experiment", "run")
    rows = [{"epoch": epoch, "time": 1.5 + epoch, "train/box_loss": 0.1} for epoch in range(3)]
    for warmup, epochs in ((3, 2), (3.0, 3)):
        log.describe({"warmup": warmup}, {}, ("version", "address"))
        log.log_epochs(rows[:epochs])
    assert server.client.get_run(log.run_id).data.params == {"warmup": "3"}
    points = server.client.get_metric_history(log.run_id, "train/box_loss")
    assert sorted(point.step for point in points) == [0, 1, 2]
