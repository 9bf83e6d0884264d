import pytest

from lce_build.system.console import say


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("at https://me:p@ss@mirror.invalid/a", "at https://***@mirror.invalid/a"),
        ("(https://mirror.invalid/t/abc-1/b)", "(https://mirror.invalid/t/***/b)"),
        ("https://mirror.invalid/a?token=abc failed", "https://mirror.invalid/a?*** failed"),
        ("cmake -DAPI_TOKEN=abc -DB=1", "cmake -DAPI_TOKEN=*** -DB=1"),
        (
            "'--remote_header=Authorization=Bearer abc' x",
            "'--remote_header=Authorization=*** *** x",
        ),
        ("--bes_header=x-key=abc x", "--bes_header=x-key=*** x"),
        ("[red]Zoë[/red] \x1b[2J\n", "[red]Zoë[/red] \\x1b[2J\n"),
        ("caf\udce9", "caf\\udce9"),
    ],
)
def test_messages_hold_no_secrets_and_no_terminal_commands(capsys, message, shown):
    say(message)
    assert capsys.readouterr().err == f"{shown}\n"
