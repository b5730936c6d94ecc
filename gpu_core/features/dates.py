"""Date parts: the numeric features that a date or timestamp becomes. All are taken in UTC."""

from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

DatePart = Literal["day", "day_of_year", "elapsed", "hour", "month", "weekday", "year"]
DATE_PARTS: tuple[DatePart, ...] = get_args(DatePart)

SECONDS_PER_DAY = 86_400
# In fewer days than these a part has hardly repeated. It then stands in for `elapsed`, and misleads on later rows.
_DAYS_TO_RECUR: dict[DatePart | None, int] = {"hour": 2, "weekday": 13, "day": 58, "month": 360, "day_of_year": 360}


def recurs(part: DatePart | None, earliest: float, latest: float) -> bool:
    """Whether the time from `earliest` to `latest`, in seconds, is long enough for a calendar part to repeat."""
    return latest - earliest >= _DAYS_TO_RECUR.get(part, 0) * SECONDS_PER_DAY


def date_part(seconds: NDArray[np.float64], part: DatePart) -> NDArray[np.float64]:
    """One part of times given in seconds since 1970, NaN where the time is. Monday is 0, and 13:30 is hour 13.5."""
    if part == "elapsed":
        return seconds
    days: NDArray[np.float64] = np.floor(seconds / SECONDS_PER_DAY)
    if part == "hour":
        return (seconds - days * SECONDS_PER_DAY) / 3600
    missing = np.isnan(days)
    dates = np.where(missing, 0, days).astype(np.int64).view("datetime64[D]")
    match part:
        case "day":
            numbers = (dates - dates.astype("datetime64[M]")).view(np.int64) + 1
        case "day_of_year":
            numbers = (dates - dates.astype("datetime64[Y]")).view(np.int64) + 1
        case "month":
            numbers = dates.astype("datetime64[M]").view(np.int64) % 12 + 1
        case "weekday":
            numbers = (dates.view(np.int64) + 3) % 7  # 1970 began on a Thursday.
        case "year":
            numbers = dates.astype("datetime64[Y]").view(np.int64) + 1970
    return np.where(missing, np.nan, numbers)
