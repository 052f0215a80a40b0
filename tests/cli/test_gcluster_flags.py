"""gcluster's submit flags do what they do there, and xpk's say what to use."""

import re

import pytest
from ruamel.yaml import YAML

from stoker.cli import pointers
from stoker.cli.app import app
from stoker.cli.requests import load
from stoker.model.request import read_request
from tests.needs import ROOT, shelf

JOB = ["--name", "j", "--image", "i", "--command", "c"]
GPU = [*JOB, "--compute-type", "l4-1", "--cluster", "c"]
TPU = [*JOB, "--compute-type", "v6e-16", "--num-slices", "2", "--cluster", "c"]
PATHWAYS = [*TPU, "--pathways", "--pathways-gcs-location", "gs://b/s"]
TRAINING = ROOT / "examples/a4x-max-training.yaml"


def submit_flags():
    return {name for each in app["submit"].assemble_argument_collection() for name in each.names}


def flags_in(first, last):
    sheet = shelf("reference/peers.md").read_text()
    section = sheet[sheet.index(first) : sheet.index(last)]
    cells = re.findall(r"^\|([^|]*)\||^(`create-pathways`.*)", section, re.M)
    return set(re.findall(r"(?:`| )(--?[a-zA-Z][\w-]*\w|-\w)`", " ".join(map("".join, cells))))


@pytest.fixture
def pods(stoker):
    def of(*arguments):
        said = stoker("job", "submit", *arguments, "-o", "-")
        assert said.code == 0, said.err
        *_, jobset = YAML(typ="safe").load_all(said.out)
        return [j["template"]["spec"]["template"]["spec"] for j in jobset["spec"]["replicatedJobs"]]

    return of


@pytest.fixture
def request_of():
    def parsed(*arguments):
        bound = app.parse_args(["submit", *map(str, arguments)], exit_on_error=False)[1].arguments
        return load(bound.get("file"), bound.get("flags"))

    return parsed


def variables(container):
    return {each["name"]: each.get("value") for each in container["env"]}


def test_every_flag_of_gcluster_and_xpk_is_taken_or_answered():
    gcluster, xpk = flags_in("### 2a", "### 2c"), flags_in("### 2d", "## 3.")
    assert len(gcluster) > 60 and len(xpk) > 50
    assert gcluster - submit_flags() == set(pointers.GCLUSTER_FLAGS)
    assert xpk - submit_flags() <= set(pointers.XPK_FLAGS)


def test_a_pointer_names_only_flags_that_exist():
    advice = " ".join([*pointers.GCLUSTER_FLAGS.values(), *pointers.XPK_FLAGS.values()])
    assert set(re.findall(r" (--[\w-]+)", advice)) - submit_flags() == {"--follow"}


def test_an_xpk_command_is_corrected_all_at_once(stoker):
    flags = ["--workload", "j", "--tpu-type=v4-8", "-tgps", "5", "--cluster", "c"]
    for command in (["workload", "create"], ["job", "submit"]):
        said = stoker(*command, *flags)
        assert said.code == 2
        assert all(f"use {ours}" in said.err for ours in ("--name", "--compute-type", "--grace"))


def test_pod_flags(pods):
    (pod,) = pods(
        *(*GPU, "--grace-period", "90", "--gke-scheduler", "mine", "--verbose"),
        *("--image-pull-secret", "a,b", "--placement-policy", "close", "--service-account", "s"),
        *("--node-constraint", "disk=ssd|nvme,cloud.google.com/gke-nodepool=p"),
        *("--mount", "gs://b/d;/data;rw;options=file-cache:max-size-mb:-1,uid=5"),
        *("--mount", "one:/one,two:/two", "--gke-mtc-enabled", "--gke-mtc-ramdisk-dir", "/ram"),
    )
    affinity = pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
    assert {
        e["key"]: e["values"] for e in affinity["nodeSelectorTerms"][0]["matchExpressions"]
    } == {
        "cloud.google.com/gke-nodepool": ["p"],
        "cloud.google.com/gke-placement-group": ["close"],
        "disk": ["ssd", "nvme"],
    }
    assert (pod["terminationGracePeriodSeconds"], pod["schedulerName"]) == (90, "mine")
    assert pod["imagePullSecrets"] == [{"name": "a"}, {"name": "b"}]
    (container,) = pod["containers"]
    assert variables(container)["NCCL_DEBUG"] == "INFO"
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    at = {mount["mountPath"]: volumes[mount["name"]] for mount in container["volumeMounts"]}
    assert at["/data"]["csi"]["volumeAttributes"]["mountOptions"] == (
        "implicit-dirs,file-cache:max-size-mb:-1,uid=5,only-dir=d"
    )
    assert at["/two"]["persistentVolumeClaim"]["claimName"] == "two"
    assert at["/ram"]["csi"]["driver"] == "multitier-checkpoint.csi.storage.gke.io"


def test_the_users_variables_win_over_verbose(pods):
    (pod,) = pods(*TPU, "--verbose", "--env", "TPU_MIN_LOG_LEVEL=2")
    env = variables(pod["containers"][0])
    assert (env["TPU_MIN_LOG_LEVEL"], env["TPU_STDERR_LOG_LEVEL"]) == ("2", "0")


def test_pathways_flags(pods):
    each = [
        argument
        for part in ("proxy", "server", "worker")
        for argument in (
            *(f"--pathways-{part}-args", f"--{part}=1 --text='a b'"),
            *(f"--pathways-{part}-env", f"WHO={part}"),
            *(f"--pathways-{part}{'-server' * (part == 'proxy')}-image", f"{part}:1"),
        )
    ]
    head, worker = pods(
        *(*PATHWAYS, *each, "--pathways-head-np", "heads", "--pathways-elastic-slices", "1"),
        *("--pathways-colocated-python-sidecar-image", "sidecar:1"),
    )
    containers = [*head["initContainers"], *worker["containers"]]
    for part, container in zip(("proxy", "server", "worker"), containers, strict=True):
        assert (container["image"], variables(container)["WHO"]) == (f"{part}:1", part)
        assert container["args"][-2:] == [f"--{part}=1", "--text=a b"]
    assert {"--sidecar_name=external", "--num_elastic_slices=1"} < set(containers[0]["args"])
    assert head["nodeSelector"] == {"cloud.google.com/gke-nodepool": "heads"}
    sidecar = worker["initContainers"][-1]
    assert (sidecar["image"], sidecar["restartPolicy"]) == ("sidecar:1", "Always")


def test_flags_change_only_what_they_name(request_of):
    changed = request_of(
        *(TRAINING, "--env", "lowerCase=a=b", "--label", "Cost-Centre=7", "--keep-warm", "10m"),
        *("--run-limit", "2h", "--restarts", "3", "--gke-nap-provisioning", "SPOT"),
    )
    assert changed.workload.env == {"BATCH": "8", "lowerCase": "a=b"}
    assert (changed.labels, changed.keep_warm) == ({"Cost-Centre": "7"}, 600)
    assert (changed.limits.run, changed.retries.workload) == (7200, 3)
    assert (changed.capacity[0].model, changed.capacity[0].zone) == ("spot", "us-central1-b")
    assert changed.workload.command == request_of(TRAINING).workload.command


def test_a_zonal_location_is_where_a_new_pool_goes(request_of):
    flags = ["-l", "us-east5-a", "--gke-nap-provisioning", "reservation"]
    (option,) = request_of(*GPU, *flags, "--gke-nap-reservation", "r").capacity
    assert (option.zone, option.reservation) == ("us-east5-a", "r")


@pytest.mark.parametrize(
    ("flags", "priority"), [([], "very-low"), (["--priority=MEDIUM"], "medium")]
)
def test_a_preemptible_job_keeps_its_priority_when_stored(request_of, flags, priority):
    stored = request_of(*GPU, "--preemptible", *flags).canonical()
    assert read_request(stored.encode()).priority == priority


@pytest.mark.parametrize(("code", "attempts"), [(42, 2), (130, 2), (1, 1)])
def test_only_the_named_exit_codes_restart(stoker, code, attempts):
    flags = ["--restart-on-exit-codes", "0,42,127-255", "--fault", f"workload-exit={code}"]
    (job,) = stoker("local", "run", *GPU, *flags, "--delays", "instant", "--json").json["jobs"]
    assert (job["attempts"], job["exit_code"]) == (attempts, code)


def test_a_needless_flag_is_noted_and_changes_nothing(stoker):
    needless = ["--gke-ttl-after-finished", "1h", "--cpu-affinity", "numa", "--skip-prereqs"]
    needless += ["--gke-disable-parallel-containers", "--gke-scheduler=gke.io/topology-aware-auto"]
    said = stoker("submit", *GPU, *needless, "--timeout", "-1s", "-o", "-")
    assert said.out == stoker("submit", *GPU, "-o", "-").out != ""
    assert said.err.count("is not needed") == 4


def test_a_dry_run_builds_nothing(stoker, tmp_path):
    flags = [each for each in GPU if each not in ("--image", "i")]
    said = stoker("submit", *flags, "-B", "python:3.12", "-b", tmp_path, "-o", "-")
    assert "image: python:3.12" in said.out and "nothing was built" in said.err


def test_an_accelerators_name_gives_its_machine(stoker):
    plan = stoker("plan", *JOB, "-c", "c", "--compute-type", "nvidia-b200", "--json").json
    assert plan["shape"]["machine_type"] == "a4-highgpu-8g"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([*JOB, "--compute-type", "l4-1"], "`stoker config set cluster NAME`"),
        ([*JOB, "-c", "c", "--compute-type", "nvidia-l4"], "choose one of g2-standard-12, "),
        ([*GPU, "--num-nodes", "two"], "not 'two' (from --num-nodes)"),
        ([*GPU, "--topology", "2x2"], "takes num_nodes; remove it (from --topology)"),
        ([TRAINING, "--compute-type", "v4-8"], "(line 5)"),
        ([*GPU, "--nmae", "x"], "did you mean --name?"),
        ([*GPU, "--env", "--x"], "--env needs a value"),
        ([*GPU, "--label", "team"], "--label: 'team' has no value"),
        ([*GPU, "--env", "A=\udcff"], "not valid UTF-8"),
        ([*GPU, "--timeout", "soon"], "--timeout: 'soon' is not a duration"),
        ([*GPU, "--restart-on-exit-codes", "256"], "(from --restart-on-exit-codes)"),
        ([*GPU, "--restart-on-exit-codes", "1", "--restarts", "0"], "needs retries.workload"),
        ([*GPU, "-B", "base", "-b", "."], "call it --base-image"),
        (["-n", "j", "-B", "base"], "--base-image needs --build-context"),
        (["-n", "j", "-B", "base", "-b", ""], "It is empty"),
        ([*GPU, "--gke-mtc-enabled"], "needs --gke-mtc-ramdisk-dir"),
        ([*GPU, "--reservation", "a", "--gke-nap-reservation", "b"], "cannot go with --reserv"),
        ([*GPU, "--mount", "claim;/a;ro;options=x"], "only to a gs:// source"),
        ([*GPU, "--pathways-worker-args", "'"], "--pathways-worker-args: No closing quotation"),
        ([*TPU, "--pathways"], "gcs_location: is required"),
        ([TRAINING, "--node-constraint", "a=b"], "the job makes its own"),
        ([ROOT / "examples/gpu-g2.yaml", "--gke-scheduler", "s"], "set up for it"),
        ([*GPU, "--gke-custom-templates-path", "t"], "pass --manifest"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_is_named_before_anything_is_sent(stoker, arguments, words):
    said = stoker("job", "submit", *arguments)
    assert (said.code, said.out) == (2, "") and words in said.err
