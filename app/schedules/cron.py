"""When a cron expression fires in a time zone, and how to say so."""

from datetime import UTC, datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

_FORMAT = 'give minute, hour, day of month, month and day of week, as in "0 3 * * 1" for Mondays at 03:00'
_zones = cache(available_timezones)


def check_cron(cron: str) -> str:
    if len(cron.split()) != 5:
        raise ValueError(_FORMAT)
    try:
        next(CronSim(cron, datetime.now(UTC)))
    except CronSimError as error:
        raise ValueError(f"{error}; {_FORMAT}") from None
    except StopIteration:
        raise ValueError("no date ever matches it") from None
    return cron


def check_timezone(timezone: str) -> str:
    if timezone not in _zones():
        raise ValueError("give an IANA time zone, such as Europe/Berlin or UTC")
    return timezone


def next_tick(cron: str, timezone: str, after: datetime) -> datetime:
    """A time of day that the clocks skip fires as they change, and one that they repeat fires the first time only."""
    ticks = (tick.astimezone(UTC) for tick in CronSim(cron, after.astimezone(ZoneInfo(timezone))))
    # From within a repeated hour, cronsim offers that hour's first pass, which is over.
    return next(tick for tick in ticks if tick > after)


def in_words(cron: str, timezone: str) -> str:
    return f"{CronSim(cron, datetime.now(UTC)).explain()} ({timezone})"
