import base64
import json
from contextlib import closing

import pytest

from stoker.local.tls import make_certificate
from tests.registry import real


@pytest.fixture(scope="session")
def open_registry(tmp_path_factory):
    folder = tmp_path_factory.mktemp("open")
    with real.registry(folder) as host:
        yield host, folder / "log"


@pytest.fixture(scope="session")
def guarded_registry(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    tokens = real.TokenService(make_certificate(folder))
    with closing(tokens.server), real.registry(folder, tokens.auth) as host:
        yield host


@pytest.fixture(autouse=True)
def log_in(tmp_path, monkeypatch):
    """Nobody is logged in until this is called."""
    folder = tmp_path / "docker"
    folder.mkdir()
    monkeypatch.setenv("DOCKER_CONFIG", str(folder))

    def save(host, password=real.PASSWORD):
        auth = base64.b64encode(f"{real.USER}:{password}".encode()).decode()
        (folder / "config.json").write_text(json.dumps({"auths": {host: {"auth": auth}}}))

    return save
