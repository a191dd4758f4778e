import csv

import anndata
import numpy as np
import pandas as pd
import pytest

from sc_metrics import embedding_from_table, labels_from_table
from sc_metrics._inputs.tables import read_cells, table_name

POINTS = [[0.5, -1.25], [2.0, 1e-4], [3.5, 4.0]]


def cells(*names):
    return anndata.AnnData(obs=pd.DataFrame(index=list(names or ("AA-1", "CC-1", "GG-1"))))


@pytest.fixture
def file(tmp_path):
    def write(text, name="table.csv"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "text",
    [
        pytest.param('"","PC_1","PC_2"\n"GG-1",3.5,4\n"AA-1",0.5,-1.25\n"CC-1",2,1e-04\n', id="write.csv"),
        pytest.param('"";"PC_1";"PC_2"\n"GG-1";3,5;4\n"AA-1";0,5;-1,25\n"CC-1";2;1e-04\n', id="write.csv2"),
        pytest.param('"";"PC_1";"PC_2"\n"CC-1";2;1e-04\n"GG-1";3,5;4\n"AA-1";0,5;-1,25\n', id="no comma in row 1"),
        pytest.param('"PC_1" "PC_2"\n"GG-1" 3.5 4\n"AA-1" 0.5 -1.25\n"CC-1" 2 1e-04\n', id="write.table"),
        pytest.param("PC_1\tPC_2\nGG-1\t3.5\t4\nAA-1\t0.5\t-1.25\nCC-1\t2\t1e-04\n", id="write.table with tabs"),
        pytest.param("x,y,cell\n3.5,4,GG-1\n0.5,-1.25,AA-1\n2,1e-4,CC-1\n", id="names last"),
        pytest.param(",cell,x,y\n1,GG-1,3.5,4\n2,AA-1,0.5,-1.25\n3,CC-1,2,1e-4\n", id="row numbers"),
        pytest.param("\ufeff\r\nid,x,y,\r\nGG-1 , 3.5,4,\r\n,,,\r\nAA-1,.5,-1.25,\r\nCC-1,2,1e-4,", id="spreadsheet"),
        pytest.param("id,x,y\nTT-1,NA,9\nGG-1,3.5,4\nAA-1,0.5,-1.25\nCC-1,2,1e-4\n", id="another cell"),
    ],
)
def test_an_embedding_is_matched_by_name(file, text):
    np.testing.assert_array_equal(embedding_from_table(cells(), file(text)), POINTS)


@pytest.mark.parametrize("seed", range(6))
def test_any_shuffled_table_comes_back(tmp_path, seed):
    rng = np.random.default_rng(seed)
    names = [f"{rng.choice(['0', 'é,', 'a b;', 'x'])}{number}" for number in range(40)]
    points = pd.DataFrame(rng.normal(size=(40, rng.integers(1, 5))) * 10.0 ** rng.integers(-6, 6), index=names)
    path = tmp_path / ("table.tsv.gz", "table.csv")[seed % 2]
    points.sample(frac=1, random_state=seed).to_csv(path, sep="\t,;"[seed % 3], quoting=csv.QUOTE_NONNUMERIC)
    np.testing.assert_allclose(embedding_from_table(cells(*names), path), points, rtol=1e-11)


def test_names_that_look_like_numbers_are_names(file):
    points = embedding_from_table(cells("7", "007", "1e3"), file("id,x\n007,1.5\n1e3,2.5\n7,3.5\n"))
    assert points.ravel().tolist() == [3.5, 1.5, 2.5]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,y\n0.5,1\n2,1\n3.5,4\n", "No column .* holds the names of the cells, such as 'AA-1'"),
        ("id,x\nAA.1,0.5\nCC.1,2\nGG.1,3.5\n", "begins with 'AA.1'.* never by position"),
        (",AA-1,CC-1,GG-1\nPC_1,0.5,2,3.5\n", "write a row per cell"),
        ("id,x\nAA-1,0.5\nCC-1,2\n", "no row for 1 of 3 cells: 'GG-1'"),
        ("id,x\nAA-1,0.5\nCC-1,2\nGG-1,3\nAA-1,1\n", "more than one row for 'AA-1'"),
        ("id,x\nAA-1,0.5\nCC-1,2\nGG-1,3\n,1\n", "no cell name in 1 of its rows"),
        ("id,x\nAA-1,0.5\nCC-1,NA\nGG-1,3\n", "NaN or infinite values in 1 of 3 cells"),
        ("id,x,y\nAA-1,0.5,1.5\nCC-1,2,1\nGG-1,3", "NaN or infinite values in 1 of 3 cells"),
        ("id,x\nAA-1,0.5\nCC-1,2,1,1\nGG-1,3\n", "line 3"),
        ("id,x,batch\nAA-1,0.5,b1\nCC-1,2,b1\nGG-1,3,b2\n", "'batch' .* not numbers, such as 'b1' for 'AA-1'"),
        ("id,x,cluster\nAA-1,0.5,0\nCC-1,2,1\nGG-1,3,1\n", "only whole numbers in 'cluster'"),
        ("Harmony\nid,x,y\nAA-1,0.5,1\n", "must begin with the header"),
        ("id,x\n", "a header and a row per cell"),
        ("id,x\nAA-1,0.5\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_embedding_is_refused_with_its_cause(file, text, cause):
    with pytest.raises(ValueError, match=cause):
        embedding_from_table(cells(), file(text))


def test_cells_with_the_same_name_cannot_be_matched(file):
    adata = cells()
    adata.obs = adata.obs.set_axis(["AA-1", "AA-1", "GG-1"])
    with pytest.raises(ValueError, match="more than one cell named 'AA-1'"):
        embedding_from_table(adata, file("id,x\nAA-1,0.5\nGG-1,3\n"))


def test_labels_stay_text(file):
    text = 'cell,cluster,type\nGG-1,1.10,None\nAA-1,1.1,"T\xa0cell, naïve "\nCC-1,01,NA\n'
    labels = labels_from_table(cells(), file(text))
    assert labels["cluster"].tolist() == ["1.1", "01", "1.10"]
    assert labels["type"].dropna().to_dict() == {"AA-1": "T cell, naïve", "GG-1": "None"}


def test_a_separator_at_the_end_of_each_row_does_not_shift_the_headings(file):
    labels = labels_from_table(cells("AA-1"), file("cell,type,batch\nAA-1,B,first,\n"))
    assert labels.loc["AA-1"].to_dict() == {"type": "B", "batch": "first"}


def test_a_cell_without_a_row_has_no_label(file):
    labels = labels_from_table(cells(), file("cell type\nGG-1\tB cell\nAA-1\tT cell\n", "labels.tsv"))
    assert labels["cell type"].dropna().to_dict() == {"AA-1": "T cell", "GG-1": "B cell"}


def test_rows_counted_from_one_do_not_match_cells_counted_from_zero(file):
    with pytest.raises(ValueError, match=r"no row for 1 of 3 cells: '0'\. It has rows for other names instead: '3'"):
        labels_from_table(cells("0", "1", "2"), file('"","type"\n"1","B"\n"2","T"\n"3","T"\n'))


def test_a_repeated_heading_is_ambiguous(file):
    with pytest.raises(ValueError, match="more than one column named 'type'"):
        labels_from_table(cells(), file("cell,type,type\nAA-1,B,T\n"))


def test_a_table_of_cells_needs_their_names(file):
    obs = read_cells(file(",score,batch,cell\n1,0.5,a,AA\n2,0.7,a,CC\n3,0.1,b,GG\n4,0.2,b,TT\n"))
    assert obs["batch"].to_dict() == {"AA": "a", "CC": "a", "GG": "b", "TT": "b"}
    with pytest.raises(ValueError, match="no column of cell names"):
        read_cells(file(",batch\n1,a\n2,a\n3,b\n4,b\n"))


def test_only_tables_have_a_table_name():
    assert [table_name(path) for path in ("runs/scvi.v2.TSV.gz", "X_pca", "a.h5ad")] == ["scvi.v2", None, None]
