"""The journal over HTTP, from `egosense dashboard` with no sensor."""

import json

import httpx
import pytest

from tests.service.running import Running
from tests.signals import write_wav


@pytest.fixture
def api(day, home):
    with Running("dashboard", "--port", 0, home=home, json=False) as service:
        base, _, token = service.address.partition("/?token=")
        headers = {"Authorization": f"Bearer {token}"}
        with httpx.Client(base_url=f"{base}/api", headers=headers, timeout=120) as client:
            yield client


def test_days_are_in_the_callers_zone_and_a_loss_is_foreseen(api):
    samoa = {"zone": "Pacific/Pago_Pago", "from": "2026-03-01", "to": "2026-03-01"}
    assert "2026-03-01,22:00:" in api.get("/diary.csv", params=samoa).text
    assert [day["recorded"] for day in api.get("/diary/totals", params=samoa).json()] == [65]
    (episode,) = api.get("/diary/episodes", params=samoa).json()
    assert api.get(f"/moments/{episode['id']}").json()["sensors"] == ["audio"]
    assert api.get("/diary", params={"zone": "Nowhere"}).status_code == 400
    assert "22:01:05" in api.get("/journal/loss", params=samoa).json()["message"]
    assert api.get("/journal/loss", params={"limit_bytes": 10**9}).json() is None


def test_bad_paths_fail_alone_and_what_was_assumed_reaches_the_caller(api, tmp_path, day):
    cut = write_wav(tmp_path / "cut.wav", "hiss", 10)
    cut.write_bytes(cut.read_bytes()[:100_000])
    body = json.dumps({"sources": ["a\0b", "x" * 5000, "\ud800", str(cut)]})
    reply = api.post(
        "/journal/recordings", content=body, headers={"Content-Type": "application/json"}
    )
    assert [each["outcome"] for each in reply.json()] == ["failed"] * 3 + ["added"]
    assert "guess" in reply.json()[-1]["note"]
    assert "cut.wav" in json.loads(reply.headers["Egosense-Warnings"])[0]
    assert api.get("/search", params={"like": str(day)}).status_code == 404
