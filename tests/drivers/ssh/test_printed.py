"""Reading a node's log on from an offset, through the real scripts."""

import pytest

from stoker.drivers.ssh import printed
from stoker.model.output import Part
from tests import needs


@pytest.mark.parametrize("slurm", [False, True])
def test_each_members_output_is_read_from_any_byte(real, monkeypatch, slurm):
    if slurm:
        needs.debian("slurmctld")
    rig = real.boot_slurm() if slurm else real.boot()
    run = rig.start({"command": r"printf '%s \xff\r\n\nunended' $NODE_RANK"})
    run.succeeds()
    first, second = (member.id for member in rig.driver.members(run.run))
    assert rig.driver.output(run.run, {first: "", second: "2"}) == {
        first: Part(b"0 \xff\r\n\nunended", "13"),
        second: Part(b"\xff\r\n\nunended", "13"),
    }
    assert rig.driver.output(run.run, {first: "13"}) == {first: Part(b"", "13")}
    monkeypatch.setattr(printed, "LONGEST_PART", 5)
    assert rig.driver.output(run.run, {first: "1"}) == {first: Part(b"ended", "13", gap=True)}
    run.stop()
