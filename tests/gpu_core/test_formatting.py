import math

import pytest

from gpu_core.formatting import significant


@pytest.mark.parametrize(
    ("value", "text"),
    [(51_738.2, "51,740"), (-0.000012346, "-0.00001235"), (0.5, "0.5"), (0.0, "0"), (3e20, "3e+20"), (math.inf, "inf")],
)
def test_only_a_tiny_or_huge_number_has_an_exponent(value, text):
    assert significant(value) == text
