import itertools
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import pytest

from tests.commands import command_line
from tests.inference.media import encoded, picture, write_image, write_video
from tests.model.web import answering, send
from tests.servers import wait_until
from yolov5_dist.errors import InputError
from yolov5_dist.images import decode
from yolov5_dist.inference.detector import Detector
from yolov5_dist.inference.media import find_media
from yolov5_dist.pipeline.detect import detect
from yolov5_dist.pipeline.detect_settings import DetectJob
from yolov5_dist.storage import locate


@pytest.fixture
def run(weights, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def run(*sources, **flags):
        result = detect(DetectJob(weights=str(weights), source=tuple(map(str, sources)), max_det=5, **flags))
        return result, Path(result["output_dir"])

    return run


def listing(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def frame_count(path):
    return int(cv2.VideoCapture(str(path)).get(cv2.CAP_PROP_FRAME_COUNT))


def test_a_folder_with_a_broken_file(run, weights, tmp_path):
    image = write_image(tmp_path / "фото [1]/a b.PNG")
    write_image(tmp_path / "фото [1]/z.jpg", 1)
    for name in ("broken.jpg", "broken.mp4", "._z.jpg", "notes.txt"):
        (image.parent / name).write_bytes(b"text")
    result, folder = run(image.parent, save_txt=True, save_conf=True)
    assert result["images"] == 2 and [("broken" in line) for line in result["unreadable"]] == [True] * 2
    assert listing(folder) == ["a b.PNG", "labels/a b.txt", "labels/z.txt", "z.jpg"]

    (found,) = Detector.load(weights)([image], max_det=5)
    rows = np.loadtxt(folder / "labels/a b.txt")[::-1]
    corners = np.hstack([rows[:, 1:3] - rows[:, 3:5] / 2, rows[:, 1:3] + rows[:, 3:5] / 2]) * (96, 64, 96, 64)
    assert rows[:, 0].tolist() == found.classes.tolist() and rows[:, 5] == pytest.approx(
        found.scores, abs=1e-5
    )
    assert corners == pytest.approx(found.boxes.round(), abs=1e-3)
    assert 0 < (decode((folder / "a b.PNG").read_bytes()) != picture(0)).mean() < 1


def test_crops_stay_inside_the_output_folder(run, tmp_path):
    result, folder = run(write_image(tmp_path / "a.jpg"), save_crop=True, nosave=True, classes=("1",))
    assert result["detections"] == {"../dog": 5}
    assert listing(folder) == [f"crops/_._dog/a{end}.jpg" for end in ("", "~2", "~3", "~4", "~5")]


def test_a_rerun_replaces_its_own_results_only(run, tmp_path):
    first, second = write_image(tmp_path / "a.jpg"), write_image(tmp_path / "a_1.jpg", 1)
    flags = {"save_txt": True, "save_crop": True, "nosave": True, "exist_ok": True}
    _, folder = run(first, second, **flags)
    before = (folder / "labels/a.txt").read_bytes()
    assert run(first, **flags)[1] == folder and (folder / "labels/a.txt").read_bytes() == before
    run(first, conf_thres=1.0, **flags)
    assert len(listing(folder)) == 6 and all("a_1" in name for name in listing(folder))
    assert run(first)[1].name == "exp2"


def test_sources_are_never_overwritten(run, tmp_path):
    before = write_image(tmp_path / "photos/a.jpg").read_bytes()
    with pytest.raises(InputError, match="lies in the output folder"):
        run("photos", project=".", name="photos", exist_ok=True)
    assert (tmp_path / "photos/a.jpg").read_bytes() == before


def test_equal_stems_do_not_mix(run, tmp_path):
    for name in ("x/a.jpg", "x/A.png", "y/a.jpg", "y/x/a.jpg", "y/clip_1.jpg", "y/b.jpg"):
        write_image(tmp_path / "in" / name)
    write_video(tmp_path / "in/clip.avi", 1)
    labels = listing(run("in/**/*", save_txt=True)[1] / "labels")
    assert len({name.casefold() for name in labels}) == 7 and {"b.txt", "clip_1.txt", "y_a_jpg.txt"} < set(
        labels
    )


def test_a_list_as_windows_saves_it(run, tmp_path):
    write_image(tmp_path / "set/images/ä.jpg")
    absolute = write_image(tmp_path / "b.jpg")
    text = f'# mine\n.\\images\\ä.jpg \n\n"{absolute}"\nb.jpg\ngone.jpg\n'
    (tmp_path / "set/list.txt").write_text(text, encoding="utf-8-sig", newline="\r\n")
    result, folder = run("set/list.txt")
    assert listing(folder) == ["b.jpg", "ä.jpg"] and "gone.jpg" in result["unreadable"][0]


def test_a_video_with_a_stride(run, tmp_path):
    result, folder = run(write_video(tmp_path / "ролик.avi", 8), vid_stride=3, save_txt=True)
    assert listing(folder) == [*(f"labels/ролик_{frame}.txt" for frame in (1, 4, 7)), "ролик.mp4"]
    assert result["frames"] == frame_count(folder / "ролик.mp4") == 3
    assert cv2.VideoCapture(str(folder / "ролик.mp4")).get(cv2.CAP_PROP_FPS) == 4


def test_a_cut_video_is_reported_and_its_frames_kept(run, tmp_path):
    video = write_video(tmp_path / "clip.avi", 30)
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    result, folder = run(video)
    assert 5 < result["frames"] == frame_count(folder / "clip.mp4") and "of 30" in result["unreadable"][0]


def camera(frames):
    def respond(handler):
        if handler.path.endswith(".png"):
            return send(handler, encoded(picture(0)))
        handler.send_response(200)
        handler.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        handler.end_headers()
        for seed in itertools.islice(itertools.count(), frames):
            body = encoded(picture(seed), ".jpg")
            head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(body)}\r\n\r\n"
            handler.wfile.write(head.encode() + body + b"\r\n")
            time.sleep(0.005)
        return None

    return answering(respond)


def test_two_streams_and_an_image_by_address(run, tmp_path):
    with camera(20) as address:
        secret = address.replace("//", "//admin:hunter2@")
        (tmp_path / "cameras.streams").write_text(f"{secret}/door\n{address}/yard\n", encoding="utf-8")
        result, folder = run("cameras.streams", f"{address}/still.png")
    door, yard, still = listing(folder)
    assert (result["images"], still) == (1, "still.png") and "hunter2" not in door + str(result)
    assert door.endswith("door.mp4") and frame_count(folder / door) == frame_count(folder / yard) == 20


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_ends_a_stream_and_keeps_its_video(weights, tmp_path):
    with camera(None) as address:
        command = command_line("detect", "--weights", weights, "--source", address, "--save-txt", "--json")
        with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as process:
            wait_until(lambda: len(list(tmp_path.rglob("*.txt"))) > 3 or process.poll() is not None)
            process.send_signal(signal.SIGINT)
            result = json.loads(process.communicate(timeout=60)[0])
    (video,) = tmp_path.rglob("*.mp4")
    assert process.returncode == 0 and frame_count(video) >= result["frames"] >= 3


def test_s3_in_and_out(run, bucket, tmp_path):
    locate(f"{bucket}/in/a.png").write_bytes(encoded(picture(0)))
    locate(f"{bucket}/in/b.avi").write_bytes(write_video(tmp_path / "b.avi", 2).read_bytes())
    result, _ = run(f"{bucket}/in", storage=bucket)
    assert sorted(entry.path for entry in locate(result["output_dir"]).walk()) == ["a.png", "b.mp4"]


def test_feature_maps(run, tmp_path):
    _, folder = run(write_image(tmp_path / "a.jpg"), visualize=True, nosave=True)
    assert (
        len(listing(folder)) == 5 and decode((folder / "features/a/layer03_C3.jpg").read_bytes()).std() > 20
    )


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("gone", "does not exist"),
        ("*.jpg", "matches nothing"),
        ("nested", r"FOLDER/\*\*/\*"),
        ("screen", "not supported"),
        ("nested/notes.md", "Nothing could be read.*notes.md"),
    ],
)
def test_sources_without_media(run, tmp_path, source, message):
    write_image(tmp_path / "nested/deeper/a.jpg")
    (tmp_path / "nested/notes.md").write_bytes(b"text")
    with pytest.raises(InputError, match=message):
        run(source)


def test_a_number_names_a_camera():
    (medium,) = find_media(["0"])
    assert (medium.kind, medium.address, medium.stem) == ("stream", 0, "camera0")


def test_detect_and_model_import_neither_ray_nor_mlflow(weights, tmp_path):
    write_image(tmp_path / "a.jpg")
    code = (
        "import sys; from yolov5_dist.cli.main import dispatch\n"
        "dispatch(['model', sys.argv[1]])\n"
        "dispatch(['detect', '--weights', sys.argv[1], '--source', 'a.jpg'])\n"
        "sys.exit(bool({'ray', 'mlflow'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", code, weights], cwd=tmp_path, check=True)
    assert listing(tmp_path / "runs") == ["detect/exp/a.jpg"]
