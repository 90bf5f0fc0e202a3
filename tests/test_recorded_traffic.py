"""Replies that a real Advantage2 solver once gave, served again on 127.0.0.1 to our client code."""

import gzip
import threading
from contextlib import closing

import numpy as np
import pytest

pytest.importorskip("dwave.system")

import yaml
from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

from annealearn import Graph
from annealearn.annealers.dwave.batches import Batch, Experiment
from annealearn.annealers.dwave.local.model import nominal_chip
from annealearn.annealers.dwave.service import Account, Service


@pytest.fixture
def service(dwave_traffic):
    exchanges = yaml.safe_load((dwave_traffic / "triangle-ising.yaml").read_text())["interactions"]
    replies = {
        (x["request"]["method"], x["request"]["uri"].partition("/sapi")[2].rstrip("/")): x[
            "response"
        ]
        for x in exchanges
    }

    @Request.application
    def serve(request):
        if (reply := replies.get((request.method, request.environ["RAW_URI"].rstrip("/")))) is None:
            return Response(status=404)
        body, headers = reply["body"]["string"], reply["headers"]
        body = gzip.decompress(body) if "Content-Encoding" in headers else body
        return Response(body, content_type=headers["Content-Type"][0])

    server = make_server("127.0.0.1", 0, serve)
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    names = ["endpoint", "metadata_api_endpoint", "leap_api_endpoint"]
    config = dict.fromkeys(names, f"http://127.0.0.1:{server.port}/")
    account = Account(config | {"token": "made-up", "cache_enabled": False}, False)
    try:
        with closing(Service(account, None, "Advantage2_system1")) as found:
            yield found
    finally:
        server.shutdown()


def test_a_frustrated_triangle(service):
    chip = service.chip()
    assert (chip.name, chip.simulated_chip) == ("Advantage2_system1.5", None)
    experiment = Experiment(Graph.ring(3), "standard", 20_000, False)
    terms, places = np.array([[1.0, 1, 1, 0, 0, 0]]), np.array([[0, 1, 12]])
    batch = Batch(experiment, 100, np.ones(1, np.uint64), terms, places, np.ones((1, 3), np.int8))
    chip.check(batch.program(), experiment.parameters(100))
    answer = service.wait_for_answer(service.submit(batch, chip, "label"))
    assert np.bincount((batch.spins(answer)[0] < 0) @ [4, 2, 1], minlength=8).tolist() == [
        0,
        17,
        13,
        20,
        10,
        7,
        33,
        0,
    ]
    assert batch.seconds(chip) == pytest.approx(answer["timing"]["qpu_access_time"] / 1e6, rel=0.03)


def test_the_local_zephyr_has_its_prices_and_limits(service):
    real, local = service.chip(), nominal_chip("Advantage2_system1")
    for qubits in (3, 100, 4000):
        reads = {"num_reads": 1000, "annealing_time": 0.005}
        assert local.seconds(qubits, reads) == pytest.approx(real.seconds(qubits, reads), rel=0.01)
    ranges = [name for name in local.properties if name.endswith("_range")]
    assert [local.properties[name] for name in ranges] == [real.properties[name] for name in ranges]
