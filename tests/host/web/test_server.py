"""Whom the server answers, and with what."""

import json
import re
import socket
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from hebbfuse import HebbfuseError
from hebbfuse.commands.cli import main
from hebbfuse.web.server import serve


class Source:
    def about(self):
        return {"title": "private"}

    def rows(self, first):
        return {"rows": "x" * first}


@pytest.fixture(scope="module")
def port():
    with serve(Source()) as url:
        assert re.fullmatch(r"http://127\.0\.0\.1:\d+/", url)
        yield urlsplit(url).port


def ask(port, path, headers=None, method="GET"):
    with closing(HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
        connection.request(method, path, headers=headers or {})
        response = connection.getresponse()
        return response.status, response.headers, response.read().decode()


def test_the_page_is_whole_and_may_load_nothing_else(port):
    status, headers, page = ask(port, "/")
    policy = headers["Content-Security-Policy"]
    assert status == 200 and "function poll()" in page and "--accent" in page
    assert set(re.findall(r"https?://[^\"]+", page)) == {"http://www.w3.org/2000/svg"}  # a name, and no address
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    assert not [name for name in headers if name.lower().startswith("access-control")]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "127.0.0.1.other.example:80", "Origin": "http://127.0.0.1.other.example:80"}, 403),
        ({"Host": ""}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "script"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"}, 403),
    ],
)
def test_no_other_site_is_answered(port, headers, status):
    assert [ask(port, path, headers)[0] for path in ("/", "/about", "/rows?from=0")] == [status] * 3
    assert ("private" in ask(port, "/about", headers)[2]) == (status == 200)


def test_there_is_no_other_method_and_no_file(port):
    assert {ask(port, "/about", method=method)[0] for method in ("POST", "PUT", "DELETE", "OPTIONS")} == {501}
    paths = ("/main.js", "/page/main.js", "/../server.py", "/rows", "/rows?from=-1", "/rows?from=" + "9" * 99)
    assert {ask(port, path)[0] for path in paths} == {404}


def test_a_browser_that_stops_reading_holds_up_no_other_nor_the_end(capfd):
    with socket.socket() as stalled, serve(Source()) as url:
        port = urlsplit(url).port
        stalled.connect(("127.0.0.1", port))
        stalled.sendall(b"GET /rows?from=20000000 HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert stalled.recv(12) == b"HTTP/1.1 200"
        assert json.loads(ask(port, "/rows?from=3")[2]) == {"rows": "xxx"}
    with serve(Source(), port):
        assert ask(port, "/about")[0] == 200
    assert capfd.readouterr() == ("", "")


def test_a_taken_or_impossible_port_is_named(port, capsys):
    with pytest.raises(HebbfuseError, match=f"cannot serve on port {port}.*name another"), serve(Source(), port):
        pass
    with pytest.raises(SystemExit):
        main(["monitor", "--web-port", "70000"])
    assert "a port is a number up to 65535" in capsys.readouterr().err
    assert main(["replay", "a.model", "a.csv"]) == 1 and "give -o OUT.csv" in capsys.readouterr().err
