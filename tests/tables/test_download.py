import hashlib
from http.server import BaseHTTPRequestHandler

import pytest

from cogbench import CogbenchError, load_task

from helpers.studies import CSV, loopback, study, write_study

SHA256 = hashlib.sha256(CSV.encode()).hexdigest()


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("COGBENCH_DATA_DIR", str(tmp_path / "data"))

    class Site(BaseHTTPRequestHandler):
        body, status, hits = CSV.encode(), 200, 0

        def do_GET(self):
            Site.hits += 1
            self.send_response(Site.status)
            self.send_header("Content-Length", str(len(CSV)))
            self.end_headers()
            self.wfile.write(Site.body)

    with loopback(Site) as address:
        Site.url, Site.home = f"{address}/r.csv", tmp_path / "data/study/r.csv"
        Site.task = write_study(tmp_path, None, ratings={"url": Site.url, "sha256": SHA256, "file": "study/r.csv"})
        yield Site


def test_a_corpus_is_downloaded_once(site):
    assert load_task(site.task).survey.fingerprint == load_task(site.task).survey.fingerprint
    assert site.hits == 1
    assert site.home.read_text() == CSV


@pytest.mark.parametrize(
    "fault", [{"body": CSV[:50].encode()}, {"body": CSV.replace("5", "1").encode()}, {"status": 404}]
)
def test_a_bad_download_leaves_nothing_and_names_the_cure(site, fault):
    for name, value in fault.items():
        setattr(site, name, value)
    with pytest.raises(CogbenchError) as error:
        _ = load_task(site.task).survey
    assert site.url in str(error.value)
    assert str(site.home) in str(error.value)
    assert not list(site.home.parent.iterdir())


def test_an_altered_file_is_never_used_and_only_fetch_replaces_it(site, cli):
    cli("fetch", site.task)
    site.home.write_text(CSV.replace("5", "1"))
    with pytest.raises(CogbenchError, match="cut or altered"):
        _ = load_task(site.task).survey
    for where in ([], ["--dir", site.home.parent.parent]):
        with pytest.raises(SystemExit, match="--replace"):
            cli("fetch", site.task, *where)
    assert site.home.read_text() != CSV
    cli("fetch", site.task, "--replace")
    assert site.home.read_text() == CSV


def test_the_default_cache_repairs_itself(site, tmp_path, monkeypatch):
    monkeypatch.delenv("COGBENCH_DATA_DIR")
    monkeypatch.setattr("pooch.os_cache", lambda _: tmp_path / "data")
    site.home.parent.mkdir(parents=True)
    site.home.write_text(CSV[:50])
    assert load_task(site.task).survey.counts.sum() == 9


def test_fetch_fills_a_folder_that_is_then_only_read(site, cli, tmp_path, monkeypatch):
    cli("fetch", site.task, "--dir", tmp_path / "cluster")
    monkeypatch.setenv("COGBENCH_DATA_DIR", str(tmp_path / "cluster"))
    before = {path: path.stat().st_mtime_ns for path in (tmp_path / "cluster").rglob("*")}
    assert "is valid" in cli("validate", site.task)
    assert site.hits == 1
    assert before == {path: path.stat().st_mtime_ns for path in (tmp_path / "cluster").rglob("*")}


def test_validate_never_downloads(site, cli):
    with pytest.raises(SystemExit, match="cogbench fetch"):
        cli("validate", site.task)
    assert site.hits == 0


def test_offline_names_the_url_and_the_path(tmp_path, monkeypatch):
    monkeypatch.setenv("COGBENCH_DATA_DIR", str(tmp_path))
    with loopback(type("Gone", (BaseHTTPRequestHandler,), {})) as address:
        task = study(tmp_path, None, ratings={"url": f"{address}/r.csv", "sha256": SHA256})
    with pytest.raises(CogbenchError, match=rf"Get {address}/r.csv .* put it at {tmp_path}/\w+/r.csv"):
        _ = task.survey
