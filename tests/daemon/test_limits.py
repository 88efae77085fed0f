"""What a run's stream says of the subscription, and how long work waits for that."""

import asyncio
import json

import pytest

from razzou_harness.core.commands import Develop
from razzou_harness.core.records import Account, Metered, Window
from razzou_harness.daemon.absences import Mark
from razzou_harness.daemon.develop import develop
from razzou_harness.daemon.limits import next_player
from tests.daemon.test_develop import OUTAGE, RESULT, launched

NOW, HOUR, DAY, HOST = 1_700_000_000, 3600, 24 * 3600, "api.anthropic.com"
LIMIT = OUTAGE | {"api_error_status": 429, "result": "You've hit your 5-hour limit \u00b7 resets 3pm"}


def weekly(**info):
    return {"rateLimitType": "seven_day", "resetsAt": NOW + 6 * DAY, **info}


def wait_after(folder, final, info=None, known=None, ago=0):
    """The reason and length of the wait, after a run that ended `ago` seconds before its stream is read."""
    parts, _ = launched(folder, {"type": "rate_limit_event", "rate_limit_info": info or {}}, metered=Metered())
    parts.driver.output += json.dumps(final).encode() + b"\n"
    state, parts.clock.time = parts.state, NOW
    state.spend.open["dev-1"] = state.spend.open["dev-1"].model_copy(update={"host": HOST})
    state.accounts |= {HOST: known} if known else {}
    (attempt := parts.project.attempt_folder("m/P1/A", 1)).mkdir(parents=True)
    (attempt / "began.json").write_text(Mark(time=NOW - ago, asleep=0).model_dump_json())
    asyncio.run(develop(parts, Develop("m/P1/A", 1)))
    following = next_player(parts, state.design.config.roles.developer.players)
    return (following.reason, following.until - NOW) if hasattr(following, "until") else None


def test_a_weekly_limit_is_waited_out_to_a_minute_past_its_reset(tmp_path):
    assert wait_after(tmp_path, LIMIT, weekly(status="rejected")) == ("usage_limit", 6 * DAY + 60)


def test_a_time_of_day_in_the_message_is_no_reset(tmp_path):
    assert wait_after(tmp_path, LIMIT) == ("usage_limit", HOUR)


def test_a_weekly_window_that_comes_alone_counts_for_the_ceiling(tmp_path):
    assert wait_after(tmp_path, RESULT, weekly(status="allowed", utilization=0.9)) == ("usage_ceiling", 6 * DAY + 60)


@pytest.mark.parametrize(
    ("final", "info", "ago", "wait"),
    [
        (LIMIT, None, 600, ("usage_limit", HOUR - 600)),
        (LIMIT, None, DAY, None),
        (LIMIT, weekly(status="rejected", resetsAt=NOW - HOUR), DAY, None),
        (RESULT, weekly(utilization=0.9, resetsAt=None), DAY, None),
    ],
)
def test_a_report_that_is_read_late_counts_from_when_it_was_made(tmp_path, final, info, ago, wait):
    assert wait_after(tmp_path, final, info, ago=ago) == wait


@pytest.mark.parametrize(
    ("known", "wait"),
    [
        (Account(limited_until=NOW + 500), ("usage_limit", 500)),
        (Account(windows=(Window(name="seven_day", percent=95, resets_at=NOW + 500),)), ("usage_ceiling", 560)),
        (Account(windows=(Window(name="five_hour", percent=95, resets_at=NOW + 500),)), ("usage_ceiling", 560)),
        (Account(limited_until=NOW - 1, windows=(Window(name="seven_day", percent=95, resets_at=NOW - 1),)), None),
    ],
)
def test_an_earlier_runs_report_does_not_lift_what_a_later_one_met(tmp_path, known, wait):
    assert wait_after(tmp_path, RESULT, weekly(status="allowed", utilization=0.5), known) == wait
