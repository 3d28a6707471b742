import json
import re

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import rootward as rw


def test_csv_keeps_the_numbers_and_disarms_formulas(example, names, tmp_path):
    result = example("switching")
    result.export(tmp_path / "links.csv")
    table = pd.read_csv(tmp_path / "links.csv")
    assert set(table["source"]) == {names[0], "'=1+1", *names[2:]}
    assert (table["delay_seconds"] == 60 * table["delay"]).all()
    assert table["sign"].min() == -1
    np.testing.assert_allclose(table["strength"], result.links["strength"], rtol=1e-12)


def test_json_is_strict_and_holds_the_main_table(example, kind, tmp_path):
    (result := example(kind)).export(tmp_path / "it.json")
    told = json.loads((tmp_path / "it.json").read_text(), parse_constant=pytest.fail)
    table, column = ("events", "peak") if "watch" in kind else ("links", "strength")
    assert [it[column] for it in told[table]] == list(getattr(result, table)[column])
    assert told["variables"] == list(result.variables)
    assert "data" not in told


def test_networkx_has_every_variable_and_the_significant_links(example, names):
    result = example("switching")
    graph = result.to_networkx()
    assert list(graph) == names
    assert set(graph.edges) == {(names[0], names[1]), (names[1], names[2])}
    assert graph.edges[names[1], names[2]]["delay"] == 2
    assert set(result.to_networkx(mode=1).edges) == {(names[0], names[1])}


def test_graphml_reads_back(example, kind, tmp_path):
    (result := example(kind)).export(tmp_path / "it.graphml")
    graph = nx.read_graphml(tmp_path / "it.graphml")
    assert list(graph) == list(map(str, result.variables))
    if isinstance(result, rw.Result):
        wanted = {(str(a), str(b)): it for a, b, it in result.to_networkx().edges(data="strength")}
        assert nx.get_edge_attributes(graph, "strength") == wanted


def test_dot_quotes_its_names(example, tmp_path):
    example("switching").export(tmp_path / "it.dot")
    text = (tmp_path / "it.dot").read_text(encoding="utf-8")
    assert '  "温度 \\"[red]\\"\\\\";' in text.splitlines()
    assert re.search(r'"=1\+1" -> "\$ per \$x_\{" \[label="after 2 min".*style=dashed\];', text)


def test_an_unknown_format_lists_the_known(example, tmp_path):
    with pytest.raises(rw.DataError, match=r"\.graphml, \.dot"):
        example("granger").export(tmp_path / "it.xyz")


def test_networkx_can_write_the_graph(example, kind, tmp_path):
    if isinstance(result := example(kind), rw.Result):
        nx.write_graphml(result.to_networkx(), tmp_path / "it.graphml")
        edges = nx.read_graphml(tmp_path / "it.graphml").edges(data=True)
        assert len(edges) == len(result.significant_links())
        if "delay_time" in result.links:
            assert all(it["delay_seconds"] == it["delay"] * result.interval for *_, it in edges)


@pytest.mark.parametrize("write", ["export", "save", "report"])
def test_a_data_file_is_never_replaced(example, tmp_path, write):
    (path := tmp_path / "plant.CSV").write_text("time,source,target\n1,2,3\n")
    with pytest.raises(rw.DataError, match="did not write"):
        getattr(example("granger"), write)(path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["time,source,target\n1,2,3\n"]


def test_our_own_tables_are_replaced(example, tmp_path):
    (path := tmp_path / "table.csv").touch()
    for kind in ("granger", "diagnosis", "switching"):
        example(kind).export(path)
    assert "gain" in pd.read_csv(path)
