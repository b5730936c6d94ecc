"""`date_part` as ONNX nodes. It is all float64 arithmetic, exact on whole numbers, so a missing time stays NaN."""

from gpu_core.data.dates import SECONDS_PER_DAY, DatePart
from gpu_core.exports.onnx_graph import Value

_DAYS_FROM_MARCH_OF_YEAR_0 = 719_468  # to 1970
_DAYS_FROM_YEAR_1 = 719_162


def date_part(seconds: Value, part: DatePart) -> Value:
    if part == "elapsed":
        return seconds
    days, time_of_day = divmod(seconds, SECONDS_PER_DAY)
    if part == "hour":
        return time_of_day / 3600
    if part == "weekday":
        return divmod(days + 3, 7)[1]
    year, month, day = _calendar_date(days)
    if part == "day_of_year":
        past = year - 1
        return days + (_DAYS_FROM_YEAR_1 + 1) - (past * 365 + past // 4 - past // 100 + past // 400)
    return {"year": year, "month": month, "day": day}[part]


def _calendar_date(days: Value) -> tuple[Value, Value, Value]:
    """Years are counted from March, which puts leap days last.

    Then a century lasts 146097 / 4 days, a year within it 1461 / 4, and a month 153 / 5, each rounded down.
    """
    centuries, quarter_days = divmod((days + _DAYS_FROM_MARCH_OF_YEAR_0) * 4 + 3, 146_097)
    years, quarter_days = divmod(quarter_days // 4 * 4 + 3, 1461)
    months, fifths_of_days = divmod(quarter_days // 4 * 5 + 2, 153)
    new_year, months_from_january = divmod(months + 2, 12)
    return centuries * 100 + years + new_year, months_from_january + 1, fifths_of_days // 5 + 1
