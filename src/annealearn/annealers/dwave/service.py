"""The requests that reach D-Wave, through Ocean's client, with its failures sorted into kinds."""

import configparser
import math
import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from annealearn import checks
from annealearn.annealers.dwave.batches import Batch
from annealearn.annealers.dwave.chip import Chip
from annealearn.annealers.dwave.errors import QPUError
from annealearn.compute.threads import checkpoint

with checks.needs_extra("dwave"):
    import requests
    from dwave.cloud import Client, api, exceptions
    from dwave.cloud.coders import encode_problem_as_qp
    from dwave.cloud.config import load_config
    from dwave.cloud.config.loaders import load_profile_from_files

Result = TypeVar("Result")

_SEE_SOLVERS = "`dwave solvers --list` shows what is on offer"
_TRIES = 7
_REFUSALS = (400, 403, 404, 409, 410, 415)
REHEARSAL_TOKEN = "local-rehearsal"


class Refused(QPUError):
    """The service answered, and the answer is no."""


class NotFound(Refused):
    pass


class ProblemFailed(Refused):
    """It was accepted, and has ended without an answer."""


class NoReply(QPUError):
    """The request may or may not have been carried out."""


@dataclass(frozen=True, repr=False)
class Account:
    """Ocean's configuration, read without a connection."""

    config: dict[str, Any]
    is_solver_chosen: bool  # for this job, and not just as the configuration's default

    @classmethod
    def load(cls, config_file: str | None, profile: str | None, solver: str | None) -> "Account":
        profile = profile or os.environ.get("DWAVE_PROFILE")
        try:
            # A file that is named beats the environment, or a rehearsal could reach a real chip.
            named = load_profile_from_files([config_file], profile) if config_file else {}
            named.pop("profile", None)
            config = load_config(
                config_file, profile, **named | ({"solver": solver} if solver else {})
            )
        except (exceptions.ConfigFileError, configparser.Error) as error:
            # Its message may quote the file, token and all.
            raise QPUError(
                f"cannot read Ocean's configuration file: {type(error).__name__}"
            ) from None
        return cls(config, bool(solver))

    @property
    def has_token(self) -> bool:
        return bool(self.config.get("token"))

    @property
    def is_local(self) -> bool:
        """A loopback address alone proves nothing: it may be a tunnel to the real service."""
        return self.config.get("token") == REHEARSAL_TOKEN

    @property
    def solver_name(self) -> str | None:
        """If the configuration names one, and does not just describe it."""
        solver = str(self.config.get("solver") or "{").strip()
        return None if solver.startswith("{") else solver.split(";")[0]


class Service:
    """Close it after use. No error that it raises holds the token.

    It uses the solver of this name if one is given, and only a solver that is the `design` chip if
    that is given. Ocean's configuration decides the rest.
    """

    def __init__(self, account: Account, solver_name: str | None, design: str | None) -> None:
        if not account.has_token:
            raise QPUError(
                "no D-Wave token is configured; run `dwave setup` or set DWAVE_API_TOKEN, or "
                "rehearse with `annealearn qpu emulate`"
            )
        self._token = str(account.config["token"])
        # How long a request may still be under way, and the first pause after a failure.
        self.settle_seconds, self._pause = (1.0, 0.02) if account.is_local else (60.0, 1.0)
        overrides = {
            "config_file": False,
            "client": "qpu",
            # urllib3 would otherwise repeat even a POST after a TLS or proxy error.
            "http_retry_other": 0,
            "defaults": {"solver": {"order_by": "-num_active_qubits"}},  # as DWaveSampler has it
        }
        # No solver is needed yet: answers can be fetched while it is offline or retired.
        self._client = self._once(lambda: Client.from_config(**account.config | overrides))
        self._problems = api.Problems.from_config(self._client.config)
        self._solver_name, self._design = solver_name, design
        self._is_chosen = account.is_solver_chosen

    def close(self) -> None:
        self._problems.close()
        self._client.close()

    def chip(self) -> Chip:
        """The solver as it is now, not as Ocean's cache has it. Always the same one."""
        named = {"name": self._solver_name} if self._solver_name else {}
        offered = self._offered(**dict(self._client.config.solver) | named)
        if not self._is_chosen and (named or self._design) and not self._suitable(offered):
            offered = self._offered(**named)
        if not offered:
            raise Refused(
                f"{self._solver_name or 'the solver asked for'} is not available; {_SEE_SOLVERS}"
            )
        if not (suitable := self._suitable(offered)):
            among = "its record belongs to" if named else "the solvers on offer are"
            raise Refused(
                f"this model was designed for {self._design}, but {among} "
                f"{', '.join(chip.name for chip in offered)}. Design it for one of those, with "
                "Schedule.device(NAME) or --schedule NAME, or run it there as it is, with "
                "solver=NAME or --solver NAME"
            )
        self._solver_name = suitable[0].name
        return suitable[0]

    def _offered(self, **filters: Any) -> list[Chip]:
        def fetch() -> list[Chip]:
            with suppress(exceptions.SolverNotFoundError):
                return list(map(Chip, self._client.get_solvers(refresh=True, **filters)))
            return []

        return self._retry(fetch)

    def _suitable(self, chips: list[Chip]) -> list[Chip]:
        return [chip for chip in chips if self._design is None or chip.stands_for(self._design)]

    def submit(self, batch: Batch, chip: Chip, label: str) -> str:
        """Send once, and return the problem's id."""
        program = batch.program()
        linear = dict(zip(program.qubits.tolist(), program.h.tolist(), strict=True))
        quadratic = dict(
            zip(map(tuple, program.couplers.tolist()), program.J.tolist(), strict=True)
        )
        job = api.models.ProblemJob(
            data=encode_problem_as_qp(chip.solver, linear, quadratic),
            params=batch.experiment.parameters(batch.reads),
            solver=chip.solver.identity,
            type="ising",
            label=label,
        )
        (status,) = self._once(lambda: self._problems.submit_problems([job]))
        if isinstance(status, api.models.ProblemSubmitError):
            kind = NoReply if status.error_code == 429 or status.error_code >= 500 else Refused
            raise kind(self._scrubbed(f"D-Wave refused a problem: {status.error_msg}"))
        return str(status.id)

    def find(self, label: str) -> str | None:
        """The id of the problem with this label, if the service has it."""
        found = self._retry(lambda: self._problems.list_problems(label=label))
        return next((status.id for status in found if status.label == label), None)

    def wait_for_answer(self, problem_id: str) -> dict[str, Any]:
        """Still encoded, so that it does not depend on the solver's present graph."""
        pause = self._pause
        deadline = time.monotonic() + (self._client.config.polling_timeout or math.inf)
        while True:
            problem = self._retry(lambda: self._problems.get_problem(problem_id))
            if problem.status.value in ("FAILED", "CANCELLED"):
                # Before 0.14.8, the client's models leave out the error message.
                raw = self._retry(lambda: self._problems.session.get(problem_id)).json()
                reason = raw.get("error_message", problem.status.value.lower())
                raise ProblemFailed(self._scrubbed(f"D-Wave did not solve a problem: {reason}"))
            if problem.status.value == "COMPLETED":
                answer = problem.answer or self._retry(
                    lambda: self._problems.get_problem_answer(problem_id)
                )
                return dict(answer.model_dump(mode="json"))
            if time.monotonic() > deadline:
                raise NoReply("a problem is still queued after polling_timeout; rerun to resume")
            self.wait(pause)
            pause = min(1.3 * pause, 10)

    def wait(self, seconds: float) -> None:
        for _ in range(int(seconds // 0.5)):
            checkpoint()
            time.sleep(0.5)
        time.sleep(max(seconds, 0) % 0.5)

    def _retry(self, request: Callable[[], Result]) -> Result:
        """Only for requests that are safe to repeat."""
        for attempt in range(_TRIES - 1):
            try:
                return self._once(request)
            except NoReply:
                self.wait(self._pause * 2**attempt)
        return self._once(request)

    def _once(self, request: Callable[[], Result]) -> Result:
        failure: QPUError
        try:
            return request()
        except (exceptions.SolverAuthenticationError, api.exceptions.ResourceAuthenticationError):
            failure = Refused("D-Wave rejected the token; check it with `dwave ping`")
        except (requests.RequestException, exceptions.SAPIError, ValueError) as error:
            if (code := getattr(error, "error_code", None)) in _REFUSALS:
                kind = NotFound if code in (404, 410) else Refused
                failure = kind(self._scrubbed(f"D-Wave refused a request: {error}"))
            else:
                failure = NoReply(
                    self._scrubbed(f"no usable reply from D-Wave ({error}); rerun to resume")
                )
        raise failure  # outside the handlers, so that it carries no request with the token in it

    def _scrubbed(self, message: str) -> str:
        for form in (self._token, self._token.strip(), repr(self._token)[1:-1]):
            message = message.replace(form, "[token]")
        return message[:600]
