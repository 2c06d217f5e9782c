"""A shorter form of bench/calibration, with the same models."""

import pytest

from bench.calibration import models, studies


@pytest.mark.parametrize("name", ["1,000 clients that use one arm", "one drifting path"])
def test_intervals_cover_the_truth_where_maritz_jarrett_does_not(name):
    """80 runs give 320 intervals that are nearly independent, so 91.5% lies about two standard
    errors from a true 95%, and as far from a true 88%.
    """
    shares = studies.coverage(name, 80)
    assert sum(shares[f"{kind}p{p}"] for kind in ("", "difference ") for p in (50, 95)) / 4 > 0.915
    assert shares["Maritz-Jarrett p50"] < 0.85
    assert shares["crossover"] + shares["over_budget"] + shares["matched"] < 0.03


def test_an_arm_that_fails_too_often_is_not_passed_on_little_data():
    model = models.independent(200, spread=0.02, failures=(0, 0.01))
    assert studies.decisions(model, 60)["within_budget"] < 0.05


def test_a_crossover_near_p94_is_found():
    assert studies.crossover_power(3)["found, with the truth inside"] == 1


def test_three_connections_against_ten_do_not_bias_the_minimum():
    shares = studies.per_client_bias(10)
    assert abs(shares["share not slower"] - 0.5) < 0.03
    assert abs(shares["median difference, ms"]) < 0.5
