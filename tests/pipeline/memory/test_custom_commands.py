"""What is learned when custom commands together pass the budget."""

from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from lce_build.governor import processes
from lce_build.governor.custom_commands import CustomCommands
from lce_build.governor.history import History


@pytest.fixture
def crowd(monkeypatch):
    """Lets commands in with `free` bytes, and then has each use what `used` gives for it."""
    monkeypatch.setattr(processes, "ancestors", lambda pid: [pid])
    monkeypatch.setattr(processes, "is_alive", lambda pid: True)

    def run(history, free, **used):
        commands = CustomCommands(history)
        for pid, output in enumerate(used):
            commands.arrive(Mock(), pid, [output])
        commands.admit(free, jobs_are_running=False)
        commands.measure([SimpleNamespace(pid=p, used=u) for p, u in enumerate(used.values())])
        return commands

    return run


def test_commands_that_only_just_fitted_take_turns_though_the_room_has_shrunk(crowd):
    """Three that fill the room are each predicted to need half of it, so two just fit."""
    history = History()
    assert crowd(history, 420, a=140, b=140, c=140).learn_from_crowding(419)
    assert crowd(history, 420, a=210, b=210).learn_from_crowding(419)
    assert history.predict_custom("a") == history.predict_custom("b") == 315


def test_a_command_that_has_only_begun_keeps_its_prediction(crowd):
    history = History()
    history.learn_custom("big.h", 300)
    assert crowd(history, 420, **{"big.h": 20, "new.c": 410}).learn_from_crowding(420)
    assert history.predict_custom("big.h") == 300


def test_a_restart_that_would_change_nothing_is_not_asked_for(crowd):
    history = History()
    history.learn_custom("a", 300)
    history.learn_custom("b", 300)
    assert not crowd(history, 600, a=200, b=200).learn_from_crowding(390)
