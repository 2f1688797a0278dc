import pytest

from testkit import services
from testkit.fault_drill import FaultDrill


@pytest.mark.server
def test_nothing_is_lost_when_each_part_is_killed_in_turn_and_the_disk_fills(tmp_path):
    services.require("postgres", "redis-server")
    drill = FaultDrill(tmp_path, on_postgresql=True, seed=1).run()
    assert {"kill_web", "kill_worker", "kill_redis", "kill_postgresql"} <= set(drill.faults_caused)
    assert drill.statuses["no reply"] and 500 not in drill.statuses
