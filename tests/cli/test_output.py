import sys
import time

import pytest

from workbench.cli import output

TEXT = "  1  right      cse\n> 2  wrong      wrong\n\nmemory: it is ok: no"


@pytest.mark.parametrize(
    ("no_colour", "printed"),
    [
        ("1", TEXT),
        ("", "  1  <32mright<0m      cse\n> 2  <1;31mwrong<0m      wrong\n\n<1;31mmemory<0m: it is ok: no"),
    ],
)
def test_a_terminal_gets_marks_and_verdict_in_colour(capsys, monkeypatch, no_colour, printed):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", no_colour)
    output.show(TEXT)
    assert capsys.readouterr().out.replace("\x1b[", "<") == printed + "\n"


def test_long_work_says_where_it_is_without_a_terminal(capsys, monkeypatch):
    monkeypatch.setattr(output, "_HEARTBEAT_SECONDS", 0.01)
    said, deadline = "", time.monotonic() + 30
    with output.progress() as monitor:
        monitor.report("Running passes", 2, 5, "cse")
        while "cse\n" not in said and time.monotonic() < deadline:
            time.sleep(0.02)
            said += capsys.readouterr().err
    assert " s] Running passes 2/5: cse" in said
