"""The journal over HTTP, from `egosense dashboard` with no sensor."""

import json

import httpx
import pytest

from egosense.journal.store import JournalStore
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
    sound = write_wav(tmp_path / "a.wav", "hiss", 3)
    sound.with_suffix(".csv").write_text("1,2,3,4,5\n" * 50)
    body = json.dumps({"sources": ["a\0b", "x" * 5000, "\ud800", str(sound)]})
    reply = api.post(
        "/journal/recordings", content=body, headers={"Content-Type": "application/json"}
    )
    assert [each["outcome"] for each in reply.json()] == ["failed"] * 3 + ["added"]
    assert "guess" in reply.json()[-1]["note"] and "Warning:" in reply.json()[-1]["note"]
    assert api.get("/search", params={"like": str(day)}).status_code == 404


def test_a_warning_comes_with_the_reply_that_it_is_about(api, home):
    with JournalStore(home).database.writing() as db:
        db.execute("UPDATE blocks SET encoders = 'all three others'")
    (warning,) = json.loads(api.get("/recurring").headers["Egosense-Warnings"])
    assert "another encoder" in warning
    assert "Egosense-Warnings" not in api.get("/diary/totals").headers
