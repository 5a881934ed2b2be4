import hashlib
import io
import json
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from kgc_pyg import InputError
from kgc_pyg.datasets import FB15k237
from kgc_pyg.datasets.benchmarks import Benchmark
from kgc_pyg.datasets.download import Remote

FILES = {"train.txt": b"a\tr\tb\nb\tr\tc\n", "valid.txt": b"a\tr\tc\n", "test.txt": b"c\tr\ta\n"}


@pytest.fixture
def server(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            content = server.files.get(Path(self.path).name)
            if content is None:
                return self.send_error(404)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(content[:-3] if len(server.requests) <= server.cut else content)

        def log_message(self, *_):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.files, server.requests, server.cut = dict(FILES), [], 0
    server.url = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.delenv("KGC_PYG_MIRROR", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def tiny(url, base=Benchmark, **more):
    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in FILES.items()}
    return type("Tiny", (base,), {"name": "Tiny", "url": url, "checksums": checksums, **more})


def test_a_short_download_and_a_damaged_cache_are_fetched_again(server, tmp_path):
    server.cut, cls = 1, tiny(server.url + "/{}")
    assert cls(tmp_path)[0].rows("test").tolist() == [[2, 0, 0]]
    assert len(server.requests) == 4
    (tmp_path / "Tiny/raw/train.txt").write_text("a\tr\tb\n")
    assert cls(tmp_path)[0].num_edges == 2
    assert server.requests[4:] == ["/train.txt"]


def test_a_file_that_stays_wrong_is_an_error_and_is_not_kept(server, tmp_path):
    server.cut = 99
    with pytest.raises(InputError, match="checksum"):
        tiny(server.url + "/{}")(tmp_path)
    assert not list((tmp_path / "Tiny/raw").iterdir())


def test_a_mirror_replaces_the_public_address(server, tmp_path, monkeypatch):
    monkeypatch.setenv("KGC_PYG_MIRROR", server.url + "/mirror/")
    assert tiny(server.url + "/public/{}")(tmp_path)[0].num_nodes == 3
    assert server.requests[0] == "/mirror/Tiny/train.txt"


def test_files_come_out_of_an_archive(server, tmp_path):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, content in FILES.items():
            member = tarfile.TarInfo(f"./{name}")
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    server.files = {"tiny.tar.gz": packed.getvalue()}
    assert tiny(server.url + "/tiny.tar.gz")(tmp_path)[0].num_edges == 2


def test_labels_are_made_from_the_public_json_file(server, tmp_path):
    labels = {"b": {"label": "Bee"}, "a": {"label": "Ay"}, "z": {"label": "unused"}}
    server.files["entity2wikidata.json"] = json.dumps(labels).encode()
    checksum = hashlib.sha256(b"a\tAy\nb\tBee\n").hexdigest()
    cls = tiny(server.url + "/{}", FB15k237, labels_checksum=checksum)
    assert cls(tmp_path)[0].entity_labels == ["Ay", "Bee", "c"]


def test_a_git_blob_id_serves_as_a_checksum(tmp_path):
    (tmp_path / "file").write_bytes(b"hello\n")  # `echo hello | git hash-object --stdin`
    assert Remote("", "git:ce013625030ba8dba906f756967f9e9ca394464a").matches(tmp_path / "file")
    assert not Remote("", "git:" + "0" * 40).matches(tmp_path / "file")
