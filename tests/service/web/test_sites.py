"""TLS, and what each port lets in. In process, with no model."""

import logging
import re
import ssl
from contextlib import closing
from datetime import timedelta

import httpx
import msgspec
import numpy as np
import pytest

import egosense
from egosense.errors import InputError
from egosense.secret_store import DASHBOARD_TOKEN, PHONE_PAGE_TOKEN, read_secret
from egosense.sensors.devices.choices import DeviceChoices
from egosense.sensors.devices.live import LiveFeed
from egosense.sensors.switches import Switches
from egosense.service.web import certificate, sites
from egosense.service.web.certificate import load_certificate
from egosense.service.web.phone_link import PhoneLink
from egosense.service.web.server import WebServer, open_live_feed
from egosense.service.web.sites import ServerOptions
from tests.sensors.phone.test_sensor_logger import ACCEL, body
from tests.sensors.waiting import collect, wait_until
from tests.service.outputs.mosquitto import free_port
from tests.service.outputs.results import window

OPTIONS = ServerOptions(host="127.0.0.1", port=0, phone_port=0)


def client(url, secret=None):
    """It checks the certificate and the host's name, as a careful program would."""
    verify = ssl.create_default_context(cadata=load_certificate().pem)
    headers = {"Authorization": f"Bearer {read_secret(secret)}"} if secret else {}
    return httpx.Client(base_url=url, headers=headers, verify=verify, trust_env=False, timeout=90)


@pytest.fixture
def urls():
    """The dashboard's and the phone's, where the phone has only the microphone."""
    choices = DeviceChoices(camera="none", imu="none", phone=True)
    with (
        closing(LiveFeed(choices)) as feed,
        closing(WebServer(OPTIONS, choices, get_state=lambda: None)) as server,
    ):
        server.start(PhoneLink(feed, Switches()))
        yield [site.urls[0] for site in server.sites]


def test_the_phones_token_reaches_only_its_own_routes(urls):
    with client(urls[0], DASHBOARD_TOKEN) as owner, client(urls[1], PHONE_PAGE_TOKEN) as phone:
        paths = owner.get("/openapi.json").json()["paths"]
        routes = [(verb, re.sub("{.*?}", "x", path)) for path in paths for verb in paths[path]]
        routes += [("get", path) for path in ("/api/page-events", "/api/phone", "/openapi.json")]
        routes += [("get", "/page/..%2Fapi%2Fsnapshot"), ("get", "/api/phone/activities/")]
        allowed = {("post", "/api/teach"), ("post", "/api/examples/x/undo")}
        allowed |= {(verb, "/api/journal/upload") for verb in ("put", "patch", "get", "delete")}
        assert len(routes) > 15
        assert {phone.request(*route).status_code for route in {*routes} - allowed} == {403}
        assert phone.get("/api/phone/activities").status_code == 200
        assert owner.get("/api/snapshot", headers=phone.headers).status_code == 401
        assert phone.get("/api/phone/activities", headers=owner.headers).status_code == 401
        assert owner.get("/api/phone").json()["address"].startswith(f"{urls[1]}/?token=")


def test_bad_uploads_are_told_why_and_the_phone_switches_only_its_own_sensors(urls):
    switches = {"video": [False, 0], "audio": [False, 0]}
    good = msgspec.msgpack.encode({"sent": 1, "problems": {}, "switches": switches})
    with client(urls[1], PHONE_PAGE_TOKEN) as phone:

        def upload(content, page="a", **options):
            reply = phone.post(f"/api/phone/upload?page={page}", content=content, **options)
            return f"{reply.status_code} {reply.text}"

        assert re.match("401.*Scan the code", upload(good, headers={"Authorization": "Bearer x"}))
        assert re.match("413.*512 kB", upload(bytes(600_000)))
        assert re.match("400.*malformed", upload(b"\xc1"))
        assert not Switches().off
        assert re.match('200.*"audio":."off"', upload(good))
    assert Switches().off == {"audio"}


@pytest.mark.parametrize("plain", [None, True])
def test_sensor_logger_reaches_the_feed_encrypted_unless_asked_otherwise(plain, caplog):
    caplog.set_level(logging.INFO, "egosense")
    choices = DeviceChoices("none", "none", f"phone:127.0.0.1:{free_port()}", imu_plain_http=plain)
    with open_live_feed(choices, ServerOptions()) as feed:
        url, path = re.search(r"Phone: (\S+)(/\w+)", caplog.text).groups()
        assert url.startswith("http:" if plain else "https:") and "█" in caplog.text
        with client(url) as phone:
            assert "--phone" in phone.get(path).text
            assert phone.post(f"{path}0", content=body(0)).status_code == 403
            assert phone.post(path, content="{").status_code == 400
            assert phone.post(path, content=bytes(5 << 20)).status_code == 413
            # Samples from before the feed began are dropped, so the batch must fit after that.
            wait_until(lambda: feed.now() > 1 and "recording" in feed.statuses()["imu"].reason)
            assert phone.post(path, content=body(0)).status_code == 200
        chunks = collect(feed, lambda chunks: sum(len(c.times) for c in chunks) == 50)
    assert np.concatenate([c.accel for c in chunks]) == pytest.approx(ACCEL[:50], abs=1e-3)


def test_beyond_loopback_the_dashboard_has_tls_and_a_subscriber_checks_it(monkeypatch, caplog):
    monkeypatch.setattr(sites, "is_loopback", lambda _: False)
    caplog.set_level(logging.INFO, "egosense")
    with closing(WebServer(OPTIONS, get_state=lambda: None)) as server:
        server.start()
        local, public = re.findall(r"Dashboard: (\S+)", caplog.text)
        assert local.startswith("http://127.0.0.1:") and public.startswith("https://")
        unpinned = public.partition("#")[0]
        for address in (unpinned, f"{unpinned}#sha256={'0' * 64}"):
            with pytest.raises(InputError, match="certificate"):
                next(egosense.subscribe(address))
        monkeypatch.setattr(server.hub, "after", lambda _: ([numbered], 1))
        envelope = {"schema": 1, "run": "r", "seq": 1}
        numbered = msgspec.json.encode(envelope | msgspec.to_builtins(window(7.0, "x"))).decode()
        assert next(egosense.subscribe(public)).end == 7


def test_the_certificate_is_private_and_lasts_until_it_is_about_to_expire(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(certificate, "_LIFETIME", timedelta(days=3))
        expiring = load_certificate()
    renewed = load_certificate()
    assert expiring.fingerprint != renewed.fingerprint == load_certificate().fingerprint
    assert renewed.file.stat().st_mode & 0o077 == 0 and "PRIVATE" not in renewed.pem


def test_a_users_own_certificate_is_used_or_refused_with_the_reason(tmp_path):
    made = load_certificate()
    (tmp_path / "public.pem").write_text(made.pem)
    own = load_certificate(tmp_path / "public.pem", made.file)
    assert (own.fingerprint, own.is_self_made) == (made.fingerprint, False)
    for files in [(tmp_path / "public.pem", None), (tmp_path / "absent", None), (None, made.file)]:
        with pytest.raises(InputError, match="--key"):
            load_certificate(*files)
