"""No container runs here. Docker Compose checks the file, and the programs check their flags."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit
from xml.etree import ElementTree

import click
import pytest

from pqmeter.main import main
from pqmeter_probes.cache import cache_directory
from pqmeter_probes.programs import run_program

ROOT = Path(__file__).parents[2]
SECRETS = {
    "PQMETER_STORE_PASSWORD": "password",
    "PQMETER_DASHBOARD_PASSWORD": "another",
    "PQMETER_READ_TOKEN": "reader",
    "PQMETER_WRITE_TOKEN": "writer",
}


@pytest.fixture(scope="module")
def compose():
    if shutil.which("docker") and subprocess.run(["docker", "compose", "version"]).returncode == 0:
        return ["docker", "compose"]
    script = "source probes/conda.sh && conda_environment compose docker-compose"
    installed = subprocess.run(["bash", "-c", script], cwd=ROOT)
    assert installed.returncode == 0, "install Docker Compose, or put micromamba on the PATH"
    return [cache_directory() / "compose" / "bin" / "docker-compose"]


def config(compose, secrets):
    command = [*compose, "--env-file", os.devnull, "config", "--format", "json"]
    environment = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
    return subprocess.run(
        command, cwd=ROOT, env=environment | secrets, capture_output=True, text=True
    )


@pytest.fixture(scope="module")
def services(compose):
    result = config(compose, SECRETS)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)["services"]


@pytest.mark.parametrize("missing", SECRETS)
def test_no_secret_has_a_default(compose, missing):
    result = config(compose, SECRETS | {missing: ""})
    assert (result.returncode != 0, missing in result.stderr) == (True, True)


def test_images_are_pinned_ports_are_on_loopback_and_what_is_awaited_is_checked(services):
    for service in services.values():
        assert "build" in service or re.search(r":\d+\.\d+", service["image"])
        assert {port["host_ip"] for port in service.get("ports", [])} <= {"127.0.0.1"}
        for name, wait in service.get("depends_on", {}).items():
            assert wait["condition"] != "service_healthy" or "healthcheck" in services[name]


def test_the_programs_know_every_flag_that_they_are_given(services):
    checked = set()
    for service in services.values():
        words = (service.get("entrypoint") or []) + (service.get("command") or [])
        if words[:2] == ["sh", "-c"]:
            words = words[2].rpartition("|| ")[2].split()
        if words[:1] == ["pqmeter"]:
            main.get_command(click.Context(main), words[1]).make_context(words[1], words[2:])
        elif words[:1] == ["python"]:
            usage = subprocess.check_output(
                [sys.executable, *words[1:3], "--help"], cwd=ROOT / "dashboards", text=True
            )
            assert [word for word in words[3:] if word.partition("=")[0] not in usage] == []
        elif words:
            usage = run_program(words[0], ["--help"])
            assert [word for word in words[1:] if word.partition("=")[0] not in usage] == []
        checked.update(words[:1])
    assert checked == {"pqmeter", "pqmeter-certs", "pqmeter-probe", "pqmeter-server", "python"}


def test_superset_has_a_password_of_its_own_for_a_user_who_can_only_select(services, store):
    given = services["superset"]["environment"]
    assert SECRETS["PQMETER_STORE_PASSWORD"] not in given.values()
    (mount,) = [each for each in services["clickhouse"]["volumes"] if each["type"] == "bind"]
    settings = ElementTree.parse(mount["source"])
    user = settings.find(f"users/{urlsplit(given['PQMETER_DASHBOARD_STORE']).username}")
    variable = user.find("password").get("from_env")
    assert services["clickhouse"]["environment"][variable] == given[variable]
    assert settings.findtext(f"profiles/{user.findtext('profile')}/readonly") == "1"
    grants = [
        store.engine.query("SELECT formatQuery({sql:String})", {"sql": f"{each.text} TO u"}).item()
        for each in user.findall("grants/query")
    ]
    assert [grant[:12] for grant in grants] == ["GRANT SELECT"] * 3


def test_the_clickhouse_image_is_the_version_that_the_tests_run(services, store):
    tested = store.engine.query("SELECT version()").item()
    assert tested.startswith(services["clickhouse"]["image"].rpartition(":")[2] + ".")
