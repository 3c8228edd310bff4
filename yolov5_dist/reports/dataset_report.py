"""The self-contained HTML report on a dataset version."""

import hashlib
import io
from datetime import UTC, datetime
from functools import cache
from typing import TYPE_CHECKING

from yolov5_dist.datasets.anchors import AnchorFit, fit_anchors
from yolov5_dist.datasets.findings import KINDS, PICTURED, printable
from yolov5_dist.datasets.version import DatasetVersion
from yolov5_dist.model.settings import ModelSettings
from yolov5_dist.model.spec import load_spec
from yolov5_dist.reports.dataset_text import changes_text, read_summary
from yolov5_dist.storage import Location
from yolov5_dist.threads import in_parallel
from yolov5_dist.words import counted

if TYPE_CHECKING:
    import jinja2


def default_fit(version: DatasetVersion) -> AnchorFit:
    return fit_anchors(version, load_spec("yolov5s").anchors, ModelSettings.imgsz)


def write_default_report(version: DatasetVersion, refusal: str | None = None) -> None:
    version.report.write_bytes(render(version, default_fit(version), ModelSettings.imgsz, refusal))


def report_for(version: DatasetVersion, fit: AnchorFit, imgsz: int) -> Location:
    """The report that shows these anchors, written beside the version's own if that shows others."""
    if imgsz == ModelSettings.imgsz and fit.anchors.tolist() == default_fit(version).anchors.tolist():
        return version.report
    report = version.folder / f"report-{imgsz}-{hashlib.sha256(fit.anchors.tobytes()).hexdigest()[:8]}.html"
    if not report.is_file():
        report.write_bytes(render(version, fit, imgsz))
    return report


@cache
def template() -> "jinja2.Template":
    import jinja2

    loader = jinja2.PackageLoader("yolov5_dist.reports", "templates")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"count": "{:,}".format, "counted": counted}
    return environment.get_template("dataset.html")


def render(version: DatasetVersion, fit: AnchorFit, imgsz: int, refusal: str | None = None) -> bytes:
    import pyarrow.parquet as pq

    from yolov5_dist.reports.dataset_plots import position_plot, size_plot, thumbnail

    summary, histogram = read_summary(version), version.histogram()
    rows = pq.ParquetFile(io.BytesIO((version.folder / "pictures.parquet").read_bytes())).read(
        use_threads=False
    )
    pictures = in_parallel(
        lambda row: thumbnail(version, row), rows.to_pylist(), version.location.concurrency
    )
    counts = summary["boxes_by_class"]
    page = template().render(
        version=version,
        title=version.source.replace("\\", "/").rpartition("/")[2],
        created=datetime.fromtimestamp(version.created, UTC).strftime("%Y-%m-%d %H:%M UTC"),
        refusal=refusal,
        changes=changes_text(version) if version.changes else None,
        classes=list(zip(version.classes, zip(*counts.values(), strict=True), strict=True)),
        largest_class=max(map(sum, zip(*counts.values(), strict=True)), default=0) or 1,
        fit=fit,
        imgsz=imgsz,
        sizes=size_plot(histogram, fit.anchors, imgsz),
        positions=position_plot(histogram),
        pictures={picture["source"]: picture for picture in pictures if picture},
        samples=summary["samples"],
        kinds=KINDS,
        findings={code: [f for f in summary["findings"] if f.code == code] for code in version.findings},
        pictured=PICTURED,
    )
    return printable(page).encode()
