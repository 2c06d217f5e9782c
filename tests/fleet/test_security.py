"""TLS and SASL, from the probe through a real broker to the consumer."""

from confluent_kafka.admin import AdminClient

from pqmeter_deploy.kafka import Broker, free_port
from pqmeter_ingest.kafka.subscription import DEFAULT_TOPIC
from pqmeter_probes.programs import local_target, run_program
from tests.fleet.services import Service, eventually, get
from tests.kafka_fixtures import read_topic

SECURED = """
controller.quorum.voters=1@127.0.0.1:{controller}
listeners=PLAINTEXT://127.0.0.1:{plain},SASL_SSL://127.0.0.1:{secure},\\
    CONTROLLER://127.0.0.1:{controller}
advertised.listeners=PLAINTEXT://127.0.0.1:{plain},SASL_SSL://127.0.0.1:{secure}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
ssl.keystore.type=PEM
ssl.keystore.location={identity}
sasl.enabled.mechanisms=PLAIN
listener.name.sasl_ssl.plain.sasl.jaas.config=\\
    org.apache.kafka.common.security.plain.PlainLoginModule required user_fleet="a=b";
"""


def test_records_pass_a_broker_that_demands_tls_and_a_password(tmp_path):
    ports = {name: free_port() for name in ("plain", "secure", "controller")}
    address, api_port = f"127.0.0.1:{ports['secure']}", free_port()
    with local_target(tmp_path) as (target, ca_file):
        identity = tmp_path / "identity.pem"
        identity.write_text("".join((tmp_path / n).read_text() for n in ("key.pem", "chain.pem")))
        (config := tmp_path / "kafka.properties").write_text(
            f"security.protocol=SASL_SSL\nssl.ca.location={ca_file}\n"
            "sasl.mechanism=PLAIN\nsasl.username=fleet\nsasl.password=a=b\n"
        )
        secured = SECURED.format(identity=identity, **ports)
        serve = ["serve", "--store", tmp_path / "store", "--port", api_port, "--kafka", address]
        with (
            Broker(tmp_path / "kafka", port=ports["plain"], properties=secured) as broker,
            Service(*serve, "--kafka-config", config, "--refresh=0"),
        ):
            admin = AdminClient({"bootstrap.servers": broker.address})
            eventually(lambda: DEFAULT_TOPIC in admin.list_topics(timeout=30).topics)
            flags = [f"--target={target}", f"--ca={ca_file}", "--count=5"]
            flags += [f"--output=kafka://{address}", f"--kafka-config={config}"]
            run_program("pqmeter-probe", flags)
            assert len(read_topic(broker, DEFAULT_TOPIC)) == 10
            url = f"http://127.0.0.1:{api_port}/v1/experiments/default"
            eventually(lambda: (get(url) or {}).get("records") == 10)
