"""No Docker engine, Kubernetes or AWS account is needed: each file is checked against its real schema."""

import json
import re
import shlex
from importlib import metadata, resources
from pathlib import Path

import jsonschema
import kubernetes_validate
import pytest
import yaml

from yolov5_dist.cli.flags import read_flags
from yolov5_dist.cli.main import COMMANDS
from yolov5_dist.pipeline.submit_settings import SubmitJob

ROOT = Path(__file__).parents[1]


def document(name):
    return yaml.safe_load((ROOT / "infra" / name).read_text(encoding="utf-8"))


def closed(schema):
    """A CRD lets unknown keys through, and with them every typo."""
    if isinstance(schema, list):
        return [closed(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    shut = (
        {"additionalProperties": False} if schema.get("type") == "object" and "properties" in schema else {}
    )
    return shut | {key: closed(value) for key, value in schema.items()}


def kuberay_schema(shared, kind):
    definition = yaml.load((shared / f"schemas/kuberay/ray.io_{kind}s.yaml").read_bytes(), yaml.CSafeLoader)
    (version,) = [version for version in definition["spec"]["versions"] if version["name"] == "v1"]
    return jsonschema.Draft4Validator(closed(version["schema"]["openAPIV3Schema"]))


@pytest.mark.parametrize("kind", ["raycluster", "rayjob"])
def test_kuberay_manifests(shared, kind):
    manifest, schema = document(f"kubernetes/{kind}.yaml"), kuberay_schema(shared, kind)
    schema.validate(manifest)
    cluster = manifest["spec"].get("rayClusterSpec", manifest["spec"])
    assert cluster["authOptions"] == {"mode": "token"}
    cluster["workerGroupSpecs"][0]["maxReplica"] = 1
    assert not schema.is_valid(manifest)


def test_both_manifests_describe_one_cluster_of_the_installed_ray():
    cluster = document("kubernetes/raycluster.yaml")["spec"]
    assert cluster == document("kubernetes/rayjob.yaml")["spec"]["rayClusterSpec"]
    assert cluster["rayVersion"].split(".")[:2] == metadata.version("ray").split(".")[:2]


def test_the_cron_job_is_valid_and_forbids_overlap():
    manifest = document("kubernetes/cronjob.yaml")
    kubernetes_validate.validate(manifest, "1.36", strict=True)
    assert manifest["spec"]["concurrencyPolicy"] == "Forbid"


def test_the_compose_file_is_valid_local_and_without_default_secrets():
    compose = document("compose.yaml")
    schema = resources.files("check_jsonschema") / "builtin_schemas/vendor/compose-spec.json"
    jsonschema.validate(compose, json.loads(schema.read_bytes()))
    services = compose["services"].values()
    assert {port.split(":")[0] for service in services for port in service.get("ports", ())} == {"127.0.0.1"}
    secrets = [
        value
        for service in services
        for name, value in service["environment"].items()
        if re.search("KEY|TOKEN|PASSWORD", name)
    ]
    assert secrets and all(re.fullmatch(r"\$\{\w+:\?.+\}", value) for value in secrets)


def test_the_launcher_file_fits_rays_schema():
    schema = resources.files("ray") / "autoscaler/ray-schema.json"
    jsonschema.validate(document("aws/cluster.yaml"), json.loads(schema.read_bytes()))


def test_iam_accepts_the_policy_and_it_cannot_write_sources(bucket):
    import boto3

    text = (ROOT / "infra/aws/iam-policy.json").read_text(encoding="utf-8")
    boto3.Session().client("iam").create_policy(PolicyName="training", PolicyDocument=text)
    writable = [
        statement["Resource"]
        for statement in json.loads(text)["Statement"]
        if "s3:PutObject" in statement["Action"]
    ]
    assert writable == ["arn:aws:s3:::BUCKET/yolov5-dist/*"]


def test_the_manifests_commands_name_real_flags_and_workflows():
    pod = document("kubernetes/cronjob.yaml")["spec"]["jobTemplate"]["spec"]["template"]["spec"]
    for _, name, *arguments in (
        pod["containers"][0]["command"],
        shlex.split(document("kubernetes/rayjob.yaml")["spec"]["entrypoint"]),
    ):
        workflow = read_flags(SubmitJob, arguments, name, COMMANDS[name])["workflow"]
        assert (ROOT / workflow.removeprefix("/opt/yolov5-dist/")).is_file()


def test_no_image_runs_as_root():
    stages = (ROOT / "infra/Dockerfile").read_text(encoding="utf-8").split("FROM base AS ")[1:]
    assert [(stage.split()[0], stage.split()[-2:]) for stage in stages] == [
        (name, ["USER", "1000"]) for name in ("cuda", "cpu")
    ]
