from pathlib import Path
from types import SimpleNamespace

import pandas as pd

from s2s_hub import Chart, Line, Prediction
from s2s_hub.demo.output_widgets import Result, SeriesOutput


def test_series_output_shows_the_selected_series_and_offers_all():
    charts = [Chart(name, [Line(f"sales of {name}", [1, 2], [3, 4])]) for name in ("north", "=south")]
    table = pd.DataFrame({"shop": ["north", "=south"], "date": pd.to_datetime(["2025-01-01"] * 2), "sold": [1.5, -2.0]})
    widget = SeriesOutput(SimpleNamespace(plot=lambda _: charts))
    result = Result([Prediction(table, warnings=("A <b>warning</b>.",))], [], None)
    html, download, selector, chart = widget.get_values(result, "=south")
    assert (selector["choices"], selector["value"]) == (["north", "=south"], "=south")
    assert "sales of =south" in chart
    assert "=south" in html
    assert "north" not in html + chart
    assert "A &lt;b&gt;warning" in html
    assert Path(download["value"]).read_text() == "shop,date,sold\nnorth,2025-01-01,1.5\n'=south,2025-01-01,-2.0\n"
