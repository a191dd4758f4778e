import re

import pandas as pd

from sc_metrics.cli import main
from sc_metrics.simulate import SCENARIOS


def test_the_table_bears_out_what_the_demo_says(capsys):
    assert main(["demo"]) == 0
    text = capsys.readouterr().out
    assert re.search(r"Batch ASW +BRAS +CiLISI +Leiden ARI +total", text)
    rows = {name: numbers.split() for name, numbers in re.findall(r"^(\w+)((?: +-?\d\.\d+){5})$", text, re.MULTILINE)}
    table = pd.DataFrame(rows, index=["asw", "bras", "cilisi", "ari", "total"]).T.astype(float)
    assert tuple(table.index) == SCENARIOS

    assert "Batch ASW misses the batch effect" in text
    assert table["asw"].min() > 0.98
    assert "BRAS and CiLISI see it" in text
    assert (table.loc[:"none", ["bras", "cilisi"]].diff().dropna() > 0.01).all(axis=None)
    assert table.loc["overcorrected", "ari"] < 0.05
    assert table["total"].idxmin() == "overcorrected"
