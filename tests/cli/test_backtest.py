from tests.signals import write_wav


def test_with_no_journal_a_backtest_gives_the_next_step_until_it_is_trusted(egosense, tmp_path):
    def teach(kind, seed, *words):
        path = write_wav(tmp_path / f"{kind}{seed}.wav", kind, seed=seed)
        assert egosense("teach", *words, path).status == 0

    teach("beeps", 0, "alarm")
    assert "Teach 2 more examples" in egosense("backtest", "alarm").out
    teach("beeps", 1, "alarm")
    teach("beeps", 2, "alarm")
    said = egosense("backtest", "alarm").out
    assert "as taught        3 of 3" in said
    assert "teach --background" in said
    teach("quiet", 0, "--background")
    (report,) = egosense("backtest", "alarm", "--json").lines()
    assert (report["trusted"], report["now"]) == (True, None)
    assert report["trials"][-1] == {"condition": "something else", "named": 0, "tried": 1}


def test_an_example_is_judged_by_a_fit_that_has_not_seen_it(egosense, tmp_path):
    kinds = "beeps", "beeps", "hiss"
    paths = [write_wav(tmp_path / f"{n}.wav", kind, seed=n) for n, kind in enumerate(kinds)]
    egosense("teach", "alarm", *paths)
    assert "it missed 1 of 3 as taught" in egosense("backtest", "alarm").out
