import json
import os
import subprocess
import sys

import pytest

from tests.cli.conftest import SHOP
from tests.cli.processes import fetch, running
from tests.cluster import need_kafka
from tests.workers import eventually

DEMO = [sys.executable, "-m", "divrec", "demo", "shop.csv", "--port", "0"]


@pytest.mark.parametrize("options", [[], ["--kafka"]], ids=["embedded", "kafka"])
def test_the_demo_serves_its_data_and_leaves_nothing_when_stopped(tmp_path, options):
    if options:
        need_kafka()
    (tmp_path / "shop.csv").write_text(SHOP)
    (scratch := tmp_path / "scratch").mkdir()
    command = [*DEMO, *options]
    with running(command, tmp_path, r"(?s)Thing.*Open (http\S+)", TMPDIR=str(scratch)) as (process, found):
        assert "<html" in fetch(found[1])
        assert json.loads(fetch(f"{found[1]}/status"))["ratings"] == 120
        assert len(json.loads(fetch(f"{found[1]}/recommend?user=u1"))["items"]) == 10
        process.terminate()
        assert process.wait(120) == 0
        with pytest.raises(ProcessLookupError):
            os.killpg(process.pid, 0)
    assert list(scratch.glob("divrec-*")) == []


def living_members(group):
    listing = subprocess.check_output(["ps", "-A", "-o", "pgid=,stat="], text=True)
    rows = map(str.split, listing.splitlines())
    return sum(int(found) == group and not state.startswith("Z") for found, state in rows)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux ends a child with its parent")
def test_a_killed_demo_leaves_no_worker_waiting_for_its_broker(tmp_path):
    need_kafka()
    (tmp_path / "shop.csv").write_text(SHOP)
    command = [*DEMO, "--kafka"]
    with running(command, tmp_path, "Starting a worker", TMPDIR=str(tmp_path)) as (process, _):
        eventually(lambda: living_members(process.pid) >= 3)
        process.kill()
        eventually(lambda: not living_members(process.pid))
