"""The `./gcluster job` lines of Google's guides, read from the guides and run as they stand."""

import re
import shlex
import time

import pytest
from ruamel.yaml import YAML

from tests.needs import shelf

pytestmark = pytest.mark.xdist_group("guides")

PLACEHOLDERS = {
    "COORDINATION_BUCKET": "example-bucket",
    "JOB_NAME": "sliced",
    "CLUSTER_NAME": "cubes",
    "LOCATION": "us-central1",
    "TOPOLOGY": "2x2x4",
    "COMMAND": "echo the guide ran",
    "IMAGE_NAME": "us-docker.pkg.dev/example-project/train/llama:1.4",
}


def lines_of(guide):
    text = guide.read_text().replace("\\\n", " ")
    for placeholder, value in PLACEHOLDERS.items():
        text = re.sub(rf"\b{placeholder}\b", value, text)
    return [shlex.split(line) for line in re.findall(r"^\s*\./gcluster (job .*)$", text, re.M)]


def guide(number):
    (found,) = shelf("guides").glob(f"{number}_*")
    return lines_of(found)


def wait_until_closed(stoker, name):
    for _ in range(600):
        if (job := stoker("inspect", name, "--json").json)["outcome"]:
            return job
        time.sleep(0.2)
    return pytest.fail(str(job))


@pytest.fixture
def run(stoker, point_at, instant_stack, tmp_path, monkeypatch):
    point_at(instant_stack)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STOKER_CONFIG", str(tmp_path / "config.yaml"))

    def must_succeed(arguments):
        said = stoker(*arguments)
        assert said.code == 0, said.err
        return said

    return must_succeed


def test_no_line_of_any_guide_is_left_out():
    written = sum(g.read_text().count("./gcluster job") for g in shelf("guides").iterdir())
    assert written == len(guide("002")) + len(guide("004"))


@pytest.mark.parametrize("saved", [False, True], ids=["nothing saved", "a saved cluster"])
def test_the_tpu_v4_guide(stoker, run, saved):
    dry_run, submit, logs, cancel = guide("002")
    if saved:
        run(["job", "config", "set", "cluster", "gke-tpu-v4"])
        run(["job", "config", "set", "location", "us-central2"])

    before = run(["list", "--json"]).json["jobs"]
    run(dry_run)
    assert len(run(["list", "--json"]).json["jobs"]) == len(before)
    with open("my-manifest.yaml") as file:  # noqa: PTH123
        jobs = YAML(typ="safe").load(file)["spec"]["replicatedJobs"]
    head, worker = (job["template"]["spec"]["template"]["spec"] for job in jobs)
    assert head["nodeSelector"] == {"cloud.google.com/gke-nodepool": "cpu-np"}
    assert [each["name"] for each in head["initContainers"]] == ["pathways-proxy", "pathways-rm"]
    assert head["containers"][0]["args"] == [dry_run[dry_run.index("--command") + 1]]
    assert worker["nodeSelector"]["cloud.google.com/gke-tpu-topology"] == "2x2x1"

    run(submit)
    job = wait_until_closed(stoker, "pathways-job-v4")
    assert job["outcome"] == "succeeded", job["reason"]
    assert (job["request"]["cluster"]["name"] == "gke-tpu-v4") == saved
    assert "JAX Device count: 4" in run(logs).out
    assert "already closed" in run(cancel).out


def test_the_dynamic_slicing_guide(stoker, run):
    submit, inspect, listing, logs = guide("004")
    run(submit)
    assert wait_until_closed(stoker, "sliced")["outcome"] == "succeeded"
    shown = run(inspect).out
    assert "kind: JobSet" in shown and "cloud.google.com/gke-tpu-slice-topology: 2x2x4" in shown
    listed = run(listing).out
    assert "sliced" in listed and "pathways-job-v4" not in listed
    assert run(logs).out == run(["logs", "sliced"]).out != ""
    assert run(["job", "-c", "cubes", "--location=us-central1", "list"]).out == listed


def test_own_code_is_pushed_for_the_machines_architecture(stoker, run, tmp_path, monkeypatch):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/train.py").write_text("print(1)")
    job = ["job", "submit", "-n", "built", "-c", "arm", "-l", "us-central1-b", "-e", "true"]
    job += ["--compute-type", "gb300-4", "-B", "python:3.12", "-b", "code"]
    assert "set GCLUSTER_IMAGE_REPO" in stoker(*job).err
    run(["config", "set", "image-repo", "saved"])
    monkeypatch.setenv("GCLUSTER_IMAGE_REPO", "team")
    assert "which is linux/arm64" in stoker(*job, "-f", "linux/amd64").err

    # Pre-flight would refuse an image of another architecture.
    run([*job, "--timeout", "120"])
    done = run(["inspect", "built", "--json"]).json
    assert done["outcome"] == "succeeded"
    assert re.match(
        r"us-central1-docker\.pkg\.dev/[\w-]+/team/built:.+@sha256:",
        done["request"]["workload"]["image"],
    )


def test_the_extra_pathways_containers_and_volumes_run(run):
    job = ["job", "submit", "-n", "extras", "-c", "extras", "--compute-type", "v6e-8", "-i", "jax"]
    job += ["-e", "true", "--pathways", "--pathways-gcs-location", "gs://example-bucket/scratch"]
    job += ["--pathways-colocated-python-sidecar-image", "sidecar", "--verbose"]
    job += ["--gke-mtc-enabled", "--gke-mtc-ramdisk-dir", "/ram", "--await-job-completion"]
    job += ["--node-constraint", "cloud.google.com/gke-tpu-accelerator=tpu-v6e-slice|other"]
    assert "succeeded" in run(job).out
