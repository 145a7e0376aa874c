"""The checker accepts an honest history, and finds each kind of broken promise."""

import pytest

from chaos import checker
from chaos.history import LOST, MISSING, Client, Ending, Sighting

pytestmark = pytest.mark.no_sanitizer

ENDINGS = {"1": Ending("FAILED", 3, time=10), "2_5": Ending("CANCELLED", 0, 4, recorded=False)}
PENDING = Sighting("1", "PENDING", time=1)
RUNNING = Sighting("1", "RUNNING", time=2)
REQUEUED = Sighting("1", "PENDING", restarts=1, time=3)


def ending(state="FAILED", exit_code=3, time=11):
    return Sighting("1", state, final=True, restarts=1, exit_code=exit_code, time=time)


def faults(*sightings):
    client = Client("watcher", ordered=True, awaited={"1"}, sightings=list(sightings))
    return [violation.kind for violation in checker.check([client], ENDINGS)]


def test_an_honest_history_passes():
    completing = Sighting("1", "FAILED", exit_code=42, time=2.5)
    unrecorded = Sighting("2_5", LOST, final=True, time=5)
    assert faults(PENDING, RUNNING, completing, REQUEUED, unrecorded, ending(), ending()) == []


@pytest.mark.parametrize(
    ("sightings", "kind"),
    [
        ([ending("COMPLETED")], checker.FALSE_ENDING),
        ([ending(exit_code=42)], checker.FALSE_ENDING),
        ([ending(time=9)], checker.FALSE_ENDING),
        ([ending(LOST)], checker.FALSE_ENDING),
        ([], checker.MISSED_ENDING),
        ([PENDING, RUNNING], checker.MISSED_ENDING),
        ([Sighting("1", MISSING), ending()], checker.REPORTED_MISSING),
        ([RUNNING, PENDING, ending()], checker.OUT_OF_ORDER),
        ([REQUEUED, RUNNING, ending()], checker.OUT_OF_ORDER),
        ([ending(), REQUEUED, ending()], checker.OUT_OF_ORDER),
    ],
)
def test_a_broken_promise_is_found(sightings, kind):
    assert faults(*sightings) == [kind]
