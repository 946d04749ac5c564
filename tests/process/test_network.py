"""What a sandboxed child reaches with `network_allow`. Every server is a test's own."""

import os
import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from factory.engine.preflight import machine_checks
from factory.model.hosts import Host
from factory.process.network import closed as closed_module
from tests.process.project import write
from tests.process.servers import web_server

HELPERS = """
import http.client, os, socket, sys, urllib.error, urllib.request

def get(url, data=None):
    try:
        return urllib.request.urlopen(url, data).read().decode()
    except urllib.error.HTTPError as error:
        return f"{error.code} {error.read().decode()}"

def proxy():
    return http.client.HTTPConnection(os.environ["HTTPS_PROXY"].removeprefix("http://"))

def tunnel(host, port):
    connection = proxy()
    connection.set_tunnel(host, port)
    try:
        connection.request("GET", "/")
    except OSError as error:
        return str(error)
    return connection.getresponse().read().decode()

def reaches(address, family=socket.AF_INET):
    return socket.socket(family).connect_ex(address) == 0
"""


def python(project, code, **more):
    """Runs the code in the sandbox, and returns what it prints."""
    ended = project.run(["python3", "-c", HELPERS + code], True, **more)
    assert ended.code == 0, ended.output
    return ended.output.strip()


def test_without_the_key_nothing_changes(closed, server):
    assert python(closed, f"print(get('{server.url}'))") == "hello"
    assert not [name for name in closed.variables(True) if name.upper().endswith("_PROXY")]


def test_the_child_has_only_a_loopback_of_its_own(closed, server):
    closed.allow()
    code = f"print(socket.if_nameindex(), reaches(('127.0.0.1', {server.port})))"
    interfaces, _, reached = python(closed, code).rpartition(" ")
    assert reached == "False" and "'lo'" in interfaces
    routes = closed.run("tail -n +2 /proc/net/route", True)
    assert (routes.code, routes.output) == (0, "")


def test_a_listed_name_is_reached_by_plain_http_and_by_connect(closed, server, resolver):
    resolver.names["a.app.test"] = ["127.0.0.1"]
    refused = closed.allow("*.app.test", f"127.0.0.1:{server.port}")
    code = f"print(get('http://a.app.test:{server.port}/x?y'), tunnel('a.app.test', {server.port}))"
    assert python(closed, code) == "hello hello"
    line, headers, _ = server.requests[0]
    assert (line, headers["Host"]) == ("GET /x?y HTTP/1.1", f"a.app.test:{server.port}")
    assert refused == []


def test_a_refusal_says_why_and_is_reported_once(closed, resolver):
    refused = closed.allow("app.test")
    upload = "print(get('http://other.test/', b'x' * 5_000_000))"
    assert python(closed, upload).startswith("403 the sandbox refused other.test:80, as it is not")
    told = python(closed, "tunnel('db.test', 99); print(tunnel('db.test', 99))")
    assert 'add "db.test:99" to network_allow' in told
    assert refused == ["other.test", "db.test:99"] and resolver.asked == []


def test_a_connect_may_lack_a_host_header_and_have_data_behind_it(closed, server):
    closed.allow(f"localhost:{server.port}")
    code = f"""
connection = proxy()
connection.send(b"CONNECT localhost:{server.port} HTTP/1.1\\r\\n\\r\\nGET / HTTP/1.0\\r\\n\\r\\n")
print(connection.sock.makefile().read())
"""
    assert python(closed, code).endswith("hello")


def test_a_failed_command_is_told_of_its_refusals_even_if_it_hid_them(closed):
    closed.allow()
    ended = closed.run(["python3", "-c", HELPERS + "tunnel('x.test', 443); sys.exit(1)"], True)
    assert ended.code == 1 and ended.output.count('add "x.test" to network_allow') == 1


def test_a_child_cannot_flood_the_log_or_write_in_it(closed):
    refused = closed.allow()
    python(closed, """tunnel('a"b$(c).test', 443)\nfor n in range(50): tunnel(f'n{n}.test', 443)""")
    assert refused == [f"n{number}.test" for number in range(20)]


def test_a_listed_name_does_not_lead_to_the_machines_own_ports(closed, server, resolver):
    resolver.names["app.test"] = ["127.0.0.1"]
    refused = closed.allow("app.test")
    code = f"print(tunnel('app.test', {server.port}))"
    assert "its address 127.0.0.1 is private" in python(closed, code)
    assert refused == [f"127.0.0.1:{server.port}"] and server.requests == []
    assert python(closed, code, hosts=[Host("app.test", server.port)]) == "hello"


def test_a_listed_host_that_is_down_is_no_refusal(closed):
    refused = closed.allow("gone.test")
    assert python(closed, "print(get('http://gone.test/'))").startswith(
        "502 gone.test:80 is allowed"
    )
    assert refused == []


def test_each_request_of_a_kept_connection_goes_to_its_own_host(closed, server):
    with web_server("second") as second, web_server() as unlisted:
        closed.allow(f"localhost:{server.port}", f"localhost:{second.port}")
        code = f"""
connection = proxy()
for url in {[server.url, second.url, unlisted.url]}:
    connection.request("GET", url, headers={{"Host": "other.test"}})
    print(connection.getresponse().read().decode()[:19])
"""
        assert python(closed, code).splitlines() == ["hello", "second", "the sandbox refused"]
        assert second.requests[0][1]["Host"] == f"127.0.0.1:{second.port}"


def test_large_and_chunked_bodies_arrive_whole(closed, server):
    closed.allow(f"localhost:{server.port}")
    code = f"""
data = os.urandom(3_000_000)
direct = http.client.HTTPConnection("localhost", {server.port})
for connection, body in ((proxy(), data), (proxy(), iter([data[:9], data[9:]])), (direct, data)):
    connection.request("POST", "{server.url}/", body, {{"Expect": "100-continue"}})
    print(connection.getresponse().read() == data)
"""
    assert python(closed, code).split() == ["True"] * 3


def test_a_listed_port_needs_no_proxy_and_passes_a_half_close_on(closed):
    def count_bytes():
        connection, _ = listener.accept()
        with connection:
            connection.sendall(b"ready ")  # as in MySQL, the server speaks first
            connection.sendall(b"%d" % len(connection.makefile("rb").read()))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        threading.Thread(target=count_bytes, daemon=True).start()
        closed.allow(f"localhost:{port}")
        code = f"""
connection = socket.create_connection(("localhost", {port}))
greeting = connection.recv(6).decode()
connection.sendall(b"12345")
connection.shutdown(socket.SHUT_WR)
print(greeting + connection.makefile().read())
"""
        assert python(closed, code) == "ready 5"


def test_two_runs_serve_one_port_at_once(closed, server):
    stage = write(closed.folder / "stage/file").parent
    closed.allow(sandbox_paths=[str(stage)])
    code = f"""
import http.server, threading, time
name = os.environ["NAME"]
os.chdir(os.environ["TMPDIR"])
open("name", "w").write(name)
own = http.server.HTTPServer(("127.0.0.1", {server.port}), http.server.SimpleHTTPRequestHandler)
own.RequestHandlerClass.log_message = lambda *_: None
threading.Thread(target=own.serve_forever, daemon=True).start()
open("{stage}/" + name, "w").close()
while len(os.listdir("{stage}")) < 3:
    time.sleep(0.01)
print(get("http://localhost:{server.port}/name"))
"""
    with ThreadPoolExecutor() as pool:
        answers = pool.map(lambda name: python(closed, code, variables={"NAME": name}), "ab")
    assert list(answers) == ["a", "b"]


def test_the_machines_proxy_is_used_and_its_password_stays_outside(
    closed, server, resolver, monkeypatch
):
    resolver.names["near.test"] = ["127.0.0.1"]
    with web_server("upstream") as upstream:
        for name in ("http_proxy", "HTTPS_PROXY", "PIP_PROXY", "npm_config_https_proxy"):
            monkeypatch.setenv(name, f"http://me:p%40ss@127.0.0.1:{upstream.port}")
        monkeypatch.setenv("NO_PROXY", "near.test")
        refused = closed.allow("far.test", "near.test", f"127.0.0.1:{server.port}")
        code = f"""
print(get("http://far.test/a"), tunnel("far.test", 443), get("http://near.test:{server.port}"))
tunnel("other.test", 443)
print("p%40ss" in str(os.environ))
"""
        assert python(closed, code).split() == ["upstream", "upstream", "hello", "False"]

    asked = [(line.split()[1], each["Proxy-Authorization"]) for line, each, _ in upstream.requests]
    password = "Basic bWU6cEBzcw=="
    assert asked == [("http://far.test/a", password), ("far.test:443", password), ("/", None)]
    assert refused == ["other.test"]


@pytest.mark.parametrize("project", ["/tmp", "/var/tmp"], indirect=True)
def test_unix_sockets_are_closed_unless_their_folder_is_opened(closed):
    path = str(write(closed.home / "run here/file").with_name("db.sock"))
    abstract = f"\0{closed.folder}"
    code = f"print(*(reaches(each, socket.AF_UNIX) for each in {[path, abstract]}))"
    with (
        socket.create_server(path, family=socket.AF_UNIX),
        socket.create_server(abstract, family=socket.AF_UNIX),
    ):
        assert python(closed, code) == "True True"
        closed.allow(sandbox_paths=["~"])
        assert python(closed, code) == "False False"
        closed.allow(sandbox_paths=["~/run here"])
        assert python(closed, code) == "True False"


def test_a_socket_that_goes_as_the_sandbox_starts_costs_no_run(closed, monkeypatch):
    closed.allow()
    assert closed.launcher.sandbox_problem() is None
    answers = [[closed.home / "gone.sock"]]
    monkeypatch.setattr(
        closed_module, "sockets_to_hide", lambda _: answers.pop() if answers else []
    )
    ended = closed.run("echo ran >> count; cat count; exit 1", True)
    assert (ended.code, ended.output, answers) == (1, "ran\n", [])


def test_a_run_leaves_no_connection_open(closed, server):
    closed.allow(f"localhost:{server.port}")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1]
        code = f"assert reaches(('127.0.0.1', {port})); proxy().connect()"
        python(closed, code, hosts=[Host("localhost", port)])
        open_now = psutil.Process().net_connections("tcp")
    assert not [each for each in open_now if each.raddr and each.raddr.port == port]


def network_checks(project, *entries, **settings):
    refused = project.allow(*entries, **settings)
    checks = machine_checks(project.config, project.launcher, None, [])
    assert refused == []
    return [f"{check.level} {check}" for check in checks if check.subject.startswith("network")]


def replace_bwrap(project, monkeypatch, script):
    write(project.folder / "bin/bwrap", f"#!/bin/sh\n{script}\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.folder}/bin:{os.environ['PATH']}")


def test_the_self_test_passes_whatever_is_listed_and_odd_entries_are_named(closed):
    passed, portless, low = network_checks(closed, "localhost", "localhost:80", "localhost:61080")
    assert passed.startswith("OK network: closed") and "was refused" in passed
    assert portless.startswith("WARN") and "list each port" in portless
    assert low.startswith("WARN") and "above 1023" in low


def test_the_self_test_notices_a_sandbox_that_leaves_the_network_open(closed, monkeypatch):
    real = shutil.which("bwrap")
    replace_bwrap(closed, monkeypatch, f'[ "$1" = --unshare-net ] && shift; exec {real} "$@"')
    [check] = network_checks(closed)
    assert check.startswith("FAIL") and "unlisted: open directly" in check


@pytest.mark.parametrize("key", ["sandbox_agents", "sandbox_commands"])
def test_a_sandbox_that_is_turned_off_fails(closed, key):
    [check] = network_checks(closed, **{key: False})
    assert check.startswith(f"FAIL network: network_allow cannot be enforced, as {key} is false")


def test_without_a_sandbox_nothing_runs(closed, monkeypatch):
    replace_bwrap(closed, monkeypatch, "echo 'bwrap: no namespaces' >&2; exit 1")
    [check] = network_checks(closed)
    assert check.startswith("FAIL") and "no namespaces" in check
    assert closed.run("touch ran", True).code == 127 and not (closed.cwd / "ran").exists()
