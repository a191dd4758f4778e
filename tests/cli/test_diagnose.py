import pandas as pd
import pytest

import sc_metrics

from results import MARKUP_NAMES


@pytest.mark.parametrize(("option", "metric"), [("", "euclidean"), ("--cosine", "cosine")])
def test_the_worst_group_comes_first_and_its_name_stays_text(shell, data, option, metric):
    data.obs["cell_type"] = data.obs["cell_type"].cat.rename_categories(MARKUP_NAMES[:3])
    data.obsm["X_mixed"][(data.obs["cell_type"] == "=1+1") & (data.obs["batch"] == "batch2")] += 5
    data.write_h5ad("data.h5ad")
    result = shell(f"diagnose data.h5ad KEYS --embed X_mixed --embed X_emb --out groups.csv {option}")
    assert result.out.splitlines()[1].split()[:2] == ["=1+1", "batch2"]
    assert max(map(len, result.out.splitlines())) <= 80
    groups = pd.read_csv("groups.csv", index_col="embedding")
    expected = sc_metrics.diagnose(data, "batch", "cell_type", "X_emb", metric=metric).groups
    assert groups.loc["X_emb", "severity"].tolist() == pytest.approx(expected["severity"].tolist())
    assert set(groups["label"]) == {"<script>alert(1)</script>", "'=1+1", "$x_1$"}


def test_the_groups_are_written_only_as_a_table(refusal):
    assert "one of .csv, .tsv." in refusal("diagnose data.h5ad KEYS --embed X_emb --out groups.json")
