import json
import shlex
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import psutil
import pytest

from egosense.errors import InputError
from egosense.service.outputs import hooks
from egosense.service.outputs.hooks import Command, Hook, Webhook
from tests.service.outputs.results import recording, start
from tests.service.waiting import wait_until


@pytest.fixture(autouse=True)
def patient(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(hooks, "CLOSE_SECONDS", 60)
    monkeypatch.setattr(hooks, "RETRY_SECONDS", (0.01,) * 3)


@contextmanager
def server(*statuses):
    """Answers with these, and then with 204."""
    left, requests = list(statuses), []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requests.append((self.path, self.headers["Authorization"], body["type"]))
            self.send_response(left.pop(0) if left else 204)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as listening:
        threading.Thread(target=listening.serve_forever, args=[0.01], daemon=True).start()
        yield f"127.0.0.1:{listening.server_port}", requests
        listening.shutdown()


def act(action, results):
    with closing(Hook(action)) as hook:
        for result in results:
            hook.write(result)


def test_a_command_gets_each_event_as_data_and_never_as_code(tmp_path, capfd):
    name = "tea'\"; touch made; $(touch made) `touch made` é"
    command = 'cat >> json; printf "%s %s\\n" "$EGOSENSE_TYPE" "$EGOSENSE_ACTIVITY" >> env; echo hi'
    act(Command(command), recording(name))
    lines = [json.loads(line) for line in (tmp_path / "json").read_text().splitlines()]
    assert [(line["type"], line["activity"]) for line in lines] == [("start", name), ("end", name)]
    assert (tmp_path / "env").read_text() == f"start {name}\nend {name}\n"
    assert not (tmp_path / "made").exists()
    assert capfd.readouterr().out == ""


def test_a_stuck_command_holds_nothing_up_and_only_the_newest_events_wait(
    tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(hooks, "MAX_WAITING_EVENTS", 2)
    command = "echo $EGOSENSE_ID >> ids; until [ -e go ]; do sleep 0.01; done"
    with closing(Hook(Command(command))) as hook:
        hook.write(start(0, "tea", id="0"))
        wait_until((tmp_path / "ids").exists)
        for number in range(1, 10):
            hook.write(start(number, "tea", id=str(number)))
        (tmp_path / "go").touch()
    assert (tmp_path / "ids").read_text().split() == ["0", "8", "9"]
    assert caplog.text.count("dropped") == 1


def test_a_failing_command_is_reported_and_the_next_event_still_runs(caplog):
    act(Command("exit 3"), recording())
    assert caplog.text.count("exited with status 3") == 2


@pytest.mark.parametrize("limit", ["COMMAND_SECONDS", "CLOSE_SECONDS"])
def test_a_command_that_hangs_is_ended_with_its_children(tmp_path, monkeypatch, caplog, limit):
    monkeypatch.setattr(hooks, limit, 1)
    with closing(Hook(Command(f"sh -c {shlex.quote('echo $$ > pid; exec sleep 600')}; :"))) as hook:
        hook.write(start(0, "tea"))
        wait_until(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text())
    pid = int((tmp_path / "pid").read_text())
    wait_until(lambda: not psutil.pid_exists(pid) or psutil.Process(pid).status() == "zombie")
    assert "--exec" in caplog.text


def test_a_webhook_is_retried_in_order():
    with server(503, 429) as (host, requests):
        act(Webhook(f"http://me:p%40ss@{host}/api/thé pot?a=1"), recording())
    assert [kind for _, _, kind in requests] == ["start", "start", "start", "end"]
    assert requests[0][:2] == ("/api/th%C3%A9%20pot?a=1", "Basic bWU6cEBzcw==")


@pytest.mark.parametrize(("status", "attempts"), [(404, 1), (302, 1), (500, 4)])
def test_a_webhook_that_fails_is_reported_without_its_secret(caplog, status, attempts):
    with server(*[status] * 9) as (host, requests):
        act(Webhook(f"http://{host}/secret"), [start(0, "tea")])
    assert len(requests) == attempts
    assert f"status {status}" in caplog.text and "secret" not in caplog.text


@pytest.mark.parametrize(
    "url",
    ["", "hub/secret", "file:///secret", "http:///secret", "http://a:x/secret", "http://a b/"],
)
def test_a_bad_address_is_refused_without_being_shown(url):
    with pytest.raises(InputError, match="--webhook takes") as refusal:
        Webhook(url)
    assert "secret" not in str(refusal.value)
