import pytest


@pytest.fixture
def quick_group(tmp_path):
    """Flags with which a killed worker's partitions move in 1.5 s instead of 10."""
    path = tmp_path / "kafka.properties"
    path.write_text("# for tests\nsession.timeout.ms = 1500\nheartbeat.interval.ms=300\n")
    return ["--kafka-config", path, "--group", tmp_path.name]
