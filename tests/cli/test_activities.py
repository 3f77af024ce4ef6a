def listed(egosense):
    return {line["name"]: line for line in egosense("activities", "list", "--json").lines()}


def test_an_activity_is_added_changed_renamed_and_removed(egosense):
    egosense("activities", "add", "tea", "--describe", "a teapot", "--describe", "une théière")
    egosense("activities", "set", "TEA", "--threshold", "0.8", "--cooldown", "60")
    egosense("activities", "rename", "tea", "chai")
    chai = listed(egosense)["chai"]
    assert chai["descriptions"] == ["a teapot", "une théière"]
    assert (chai["threshold"], chai["cooldown_seconds"], chai["min_seconds"]) == (0.8, 60, 1)
    egosense("activities", "remove", "chai")
    assert "chai" not in listed(egosense)


def test_built_in_activities_stay_until_they_are_disabled(egosense):
    egosense("activities", "add", "tea")
    egosense("activities", "remove", "cooking")
    assert [name for name, line in listed(egosense).items() if not line["enabled"]] == ["cooking"]
    egosense("activities", "disable", "--built-in")
    egosense("activities", "enable", "typing")
    assert [name for name, line in listed(egosense).items() if line["enabled"]] == ["tea", "typing"]


def test_a_library_moves_to_another_home(egosense, tmp_path, monkeypatch):
    egosense("activities", "add", "[bold]tea[/bold]")
    egosense("activities", "export", tmp_path / "mine.egosense")
    monkeypatch.setenv("EGOSENSE_HOME", str(tmp_path / "other"))
    assert egosense("activities", "import", tmp_path / "mine.egosense").status == 0
    assert "[bold]tea[/bold]" in egosense("activities", "list").out


def test_an_unknown_name_or_a_bad_value_is_refused(egosense):
    before = listed(egosense)
    for arguments in (["set", "x", "--threshold", "0.5"], ["set", "cooking", "--threshold", "70"]):
        assert egosense("activities", *arguments).status == 2
    assert egosense("activities", "disable", "cooking", "x").status == 2
    assert listed(egosense) == before


def test_tracks_and_events_are_set_and_survive_an_export(egosense, tmp_path, monkeypatch):
    egosense("activities", "add", "calm", "--track", "Mood")
    egosense("activities", "add", "tense", "--track", " MOOD")
    egosense("activities", "set", "cooking", "--track", "Sound", "--no-events")
    assert egosense("activities", "set", "calm", "--track", "x" * 41).status == 2
    egosense("activities", "export", tmp_path / "mine")
    monkeypatch.setenv("EGOSENSE_HOME", str(tmp_path / "other"))
    egosense("activities", "import", tmp_path / "mine")
    found = listed(egosense)
    assert [(found[n]["track"], found[n]["events"]) for n in ("calm", "tense", "cooking")] == [
        ("Mood", True),
        ("Mood", True),
        ("sound", False),
    ]
