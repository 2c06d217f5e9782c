"""The lengths into which time is cut, for hotspots, adoption and the dashboards."""

DAY_S = 86_400
MONTH_S, YEAR_S = 30 * DAY_S, 365 * DAY_S

PERIOD_NAMES = {
    60: "minute",
    600: "10 minutes",
    3600: "hour",
    6 * 3600: "6 hours",
    DAY_S: "day",
    7 * DAY_S: "week",
    MONTH_S: "month",
    YEAR_S: "year",
}


def period_for(span_s: float, *, most: int) -> int:
    """The shortest length, in seconds, that cuts a span into fewer than so many periods.

    >>> period_for(DAY_S, most=40)
    3600
    """
    return next((each for each in PERIOD_NAMES if span_s < each * most), YEAR_S)
