import math
import re

import pandas as pd

from s2s_hub import Chart, Line
from s2s_hub.demo.charts import render_chart, render_loss_chart


def get_paths(html):
    return re.findall(r'class="s2s-line" d="([^"]*)"', html)


def test_missing_value_breaks_the_line_and_each_covariate_has_a_subplot():
    hours = list(pd.date_range("2024-03-05 09:00", periods=5, freq="h", tz="Asia/Tokyo"))
    chart = Chart("", [Line("<level>", hours, [1, 2, math.nan, 2, 1])], [Line("rain", hours, [0] * 5)])
    html = render_chart(chart)
    assert get_paths(html)[0] == "M0 95.45h0L25 4.55M75 4.55h0L100 95.45"
    assert html.count("<svg") == 2
    assert ">10:00<" in html
    assert "<level>" not in html


def test_loss_chart_is_empty_without_points_and_explains_a_negative_loss():
    assert not render_loss_chart([], []).strip()
    assert "below zero" not in render_loss_chart([(1, 2.0)], [])
    assert "below zero" in render_loss_chart([(1, 2.0), (2, -0.1)], [(2, 1.5)])
