from razzou_harness.agents.command import CommandNormalizer
from razzou_harness.agents.contract import Entry


def run(output, exit_code=0, stderr=""):
    normalizer = CommandNormalizer()
    entries = normalizer.feed(output) + normalizer.flush()
    assert not normalizer.complete
    return entries, normalizer.result(exit_code, stderr)


def test_lines_become_text_as_a_terminal_would_show_them():
    entries, _ = run(b"  one\r\n\n10%\r100%\n\x1b[32mgreen\x1b[0m")
    assert entries == [Entry("text", "  one"), Entry("text", "100%"), Entry("text", "green")]


def test_the_last_line_with_text_is_the_summary():
    assert run(b"Working\n  Added it.\n \n")[1].report == {"outcome": "done", "summary": "Added it."}


def test_a_summary_is_never_empty_or_long():
    assert run(b"")[1].report["summary"] == "The command finished."
    assert len(run(b"x" * 9000)[1].report["summary"]) == 500


def test_a_failure_shows_the_end_of_both_streams():
    _, result = run(b"early\n" + b"filler\n" * 2000 + b"late\n", 3, "Broken\n")
    assert result.detail.endswith("late\nBroken\nThe command exited with status 3.")
    assert "early" not in result.detail


def test_a_silent_failure_is_an_error_that_counts():
    assert run(b"", 127)[1].ending == "error"
