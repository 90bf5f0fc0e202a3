"""The durable record of a QPU's submissions and answers. `docs/formats.md` describes it."""

import json
import sqlite3
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from annealearn.annealers.dwave.batches import Batch, Experiment
from annealearn.annealers.dwave.chip import Chip
from annealearn.ising.graph import Graph
from annealearn.storage.database import Format, open_database

RECORD = Format(
    "QPU record",
    1,
    (
        """CREATE TABLE submissions (
            number INTEGER PRIMARY KEY, label TEXT UNIQUE, state TEXT, problem_id TEXT,
            written_at REAL, solver TEXT, graph_id TEXT, simulated_chip TEXT,
            experiment TEXT, parameters TEXT, seconds REAL, timing TEXT, error TEXT,
            keys BLOB, terms BLOB, places BLOB, signs BLOB, answer TEXT)""",
        "CREATE INDEX by_experiment ON submissions (experiment, state)",
    ),
)
# A submission is "sending" from before the request until its id is known, then "sent", then
# "answered". "failed" is one that the service refused, failed or never got, and costs nothing.
# "lost" is one that it took but did not hand back; it is asked for again on every run.
SENDING, SENT, ANSWERED, FAILED, LOST = "sending", "sent", "answered", "failed", "lost"


@dataclass(frozen=True)
class Ticket:
    """A submission that is not yet settled."""

    label: str
    problem_id: str | None
    written_at: float
    state: str


class Record:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def solver(self) -> tuple[str, str | None] | None:
        """The solver's name, and the chip that it imitates if it is a local QPU."""
        query = "SELECT solver, simulated_chip FROM submissions WHERE state != ? LIMIT 1"
        row = self._database.execute(query, [FAILED]).fetchone()
        return None if row is None else (row[0], row[1])

    def spent(self) -> float:
        """QPU seconds: as billed where the answer has come, and as estimated where it has not."""
        query = "SELECT total(seconds) FROM submissions WHERE state != ?"
        return float(self._database.execute(query, [FAILED]).fetchone()[0])

    def count(self, state: str | None = None) -> int:
        query = "SELECT count(*) FROM submissions WHERE state = coalesce(?, state)"
        return int(self._database.execute(query, [state]).fetchone()[0])

    def unsettled(self) -> list[Ticket]:
        query = (
            "SELECT label, problem_id, written_at, state FROM submissions WHERE state IN (?, ?, ?)"
        )
        return [Ticket(*row) for row in self._database.execute(query, [SENDING, SENT, LOST])]

    def experiments(self) -> list[Experiment]:
        return list(dict.fromkeys(self._experiments_by_text().values()))

    def _experiments_by_text(self) -> dict[str, Experiment]:
        """Times that round alike are one experiment, so several texts may mean it."""
        query = "SELECT DISTINCT experiment FROM submissions WHERE state = ? ORDER BY 1"
        found = {row[0]: json.loads(row[0]) for row in self._database.execute(query, [ANSWERED])}
        return {
            text: Experiment(
                Graph(x["edges"], x["qubits"]), x["mode"], x["time_ns"], x["spin_reversed"]
            )
            for text, x in found.items()
        }

    def answered(self, experiment: Experiment) -> Iterator[tuple[str, Batch]]:
        """Labels and batches, oldest first."""
        texts = [text for text, x in self._experiments_by_text().items() if x == experiment]
        query = f"""SELECT label, parameters, keys, terms, places, signs FROM submissions
            WHERE experiment IN ({", ".join("?" * len(texts))}) AND state = ? ORDER BY number"""
        for row in self._database.execute(query, [*texts, ANSWERED]):
            keys = np.frombuffer(row["keys"], "<u8").copy()
            columns = {"terms": "<f8", "places": "<i8", "signs": "i1"}
            arrays = [
                np.frombuffer(row[k], kind).reshape(keys.size, -1) for k, kind in columns.items()
            ]
            reads = json.loads(row["parameters"])["num_reads"]
            yield row["label"], Batch(experiment, reads, keys, *arrays)

    def answer(self, label: str) -> dict[str, Any]:
        query = "SELECT answer FROM submissions WHERE label = ?"
        return dict(json.loads(self._database.execute(query, [label]).fetchone()[0]))

    def write_down(self, batch: Batch, chip: Chip) -> Ticket:
        ticket = Ticket(f"annealearn-{uuid.uuid4().hex}", None, time.time(), SENDING)
        row = {
            "label": ticket.label,
            "state": SENDING,
            "written_at": ticket.written_at,
            "solver": chip.name,
            "graph_id": chip.graph_id,
            "simulated_chip": chip.simulated_chip,
            "experiment": _text(batch.experiment),
            "parameters": json.dumps(batch.experiment.parameters(batch.reads)),
            "seconds": batch.seconds(chip),
            "keys": batch.keys.astype("<u8").tobytes(),
            "terms": batch.terms.astype("<f8").tobytes(),
            "places": batch.places.astype("<i8").tobytes(),
            "signs": batch.signs.tobytes(),
        }
        places = ", ".join(f":{name}" for name in row)
        self._database.execute(f"INSERT INTO submissions ({', '.join(row)}) VALUES ({places})", row)
        return ticket

    def update(self, label: str, state: str, **columns: Any) -> None:
        changes = ", ".join(f"{name} = :{name}" for name in ("state", *columns))
        values = {"label": label, "state": state, **columns}
        self._database.execute(f"UPDATE submissions SET {changes} WHERE label = :label", values)

    def keep_answer(self, label: str, answer: dict[str, Any]) -> None:
        timing = answer["timing"]
        billed = {"seconds": timing["qpu_access_time"] / 1e6} if "qpu_access_time" in timing else {}
        self.update(label, ANSWERED, answer=json.dumps(answer), timing=json.dumps(timing), **billed)


def _text(experiment: Experiment) -> str:
    return json.dumps(
        {
            "qubits": experiment.graph.n_qubits,
            "edges": experiment.graph.edges,
            "mode": experiment.mode,
            "time_ns": experiment.time,
            "spin_reversed": experiment.spin_reversed,
        }
    )


@contextmanager
def open_record(path: Path | None, create: bool = False) -> Iterator[Record]:
    with open_database(path, RECORD, create) as database:
        yield Record(database)
