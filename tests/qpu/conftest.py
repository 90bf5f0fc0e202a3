import os
from importlib.util import find_spec

import pytest

collect_ignore_glob = [] if find_spec("dwave") else ["*.py"]


@pytest.fixture(autouse=True)
def no_real_account(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("DWAVE_")]:
        monkeypatch.delenv(name)
    (tmp_path / "none.conf").write_text("[defaults]\n")
    monkeypatch.setenv("DWAVE_CONFIG_FILE", str(tmp_path / "none.conf"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def qpu():
    from annealearn.qpu import LocalQPU

    with LocalQPU(calibration_error=0) as local:
        yield local
