"""Spreadsheets, Parquet and data frames, written or checked by other libraries."""

from decimal import Decimal

import openpyxl
import pandas
import pyarrow
import pyarrow.parquet
import pytest

from kgstore.errors import InputError
from kgstore.formats.outputs import write_table
from tests.support.fact_files import read_evidence, write_graph

WEIGHTS = {("Köln", "lies on", "Rhein"): 0.9, ("7", "lies on", "Elbe"): 0.25}
ROWS = [(*triple, weight) for triple, weight in WEIGHTS.items()]
HEADER = ["head", "Predicate", "tail", "weight"]


@pytest.fixture
def workbook():
    """A workbook with a title, blank rows and columns, and a number as a name."""
    book = openpyxl.Workbook()
    for row in (["Rivers"], [], [None, "Weight", "TAIL", "head", "Predicate", "note"], []):
        book.active.append(row)
    for subject, relation, object_, weight in ROWS:
        book.active.append([None, weight, object_, 7 if subject == "7" else subject, relation, "x"])
    return book


def test_write_rows_stores_xlsx_text_as_strings():
    write_graph("out.xlsx", {("=1+1", "r", "007"): 0.5})
    subject, _, object_, *_ = openpyxl.load_workbook("out.xlsx").active[2]
    cells = [(cell.value, cell.data_type) for cell in (subject, object_)]
    assert cells == [("=1+1", "s"), ("007", "s")]


def test_read_input_finds_table_within_sheet(workbook):
    workbook.save("in.xlsx")
    assert read_evidence("in.xlsx").weights == WEIGHTS


def test_read_input_requires_sheet_if_several(workbook):
    workbook.create_sheet("Notes").append(["x"])
    workbook.save("in.xlsx")
    with pytest.raises(InputError, match="Sheet, Notes; choose one with sheet"):
        read_evidence("in.xlsx")
    assert read_evidence("in.xlsx", sheet="Sheet").weights == WEIGHTS


def test_read_input_reads_hidden_sheet_only_if_selected(workbook):
    workbook.create_sheet("Old").append(["c", "r", "d"])
    workbook["Old"].sheet_state = "hidden"
    workbook.save("in.xlsx")
    assert read_evidence("in.xlsx").weights == WEIGHTS
    assert read_evidence("in.xlsx", sheet="old").triples == {("c", "r", "d")}


def test_read_input_keeps_precision_of_parquet_numbers():
    float32 = pyarrow.array([0.9], pyarrow.float32())
    columns = {"s": [Decimal("0.0000001")], "p": ["r"], "o": float32, "weight": float32}
    pyarrow.parquet.write_table(pyarrow.table(columns), "in.parquet")
    assert read_evidence("in.parquet").weights == {("0.0000001", "r", "0.9"): 0.9}


def test_write_table_types_parquet_columns_as_fact_properties():
    write_table("out.parquet", ["subject", "p_true", "sources"], [("a", None, ("s",))])
    types = pyarrow.parquet.read_schema("out.parquet").types
    assert types == [pyarrow.string(), pyarrow.float64(), pyarrow.list_(pyarrow.string())]


@pytest.mark.parametrize(
    "frame",
    [
        pandas.DataFrame(ROWS, columns=HEADER),
        pandas.DataFrame(ROWS),
        pyarrow.table(pandas.DataFrame(ROWS, columns=HEADER)),
    ],
    ids=["named", "numbered", "arrow"],
)
def test_read_input_reads_data_frame(frame):
    assert read_evidence(frame).weights == WEIGHTS


def test_read_input_locates_null_in_data_frame():
    frame = pandas.DataFrame(ROWS, columns=HEADER)
    frame.loc[1, "tail"] = None
    with pytest.raises(InputError, match="row 2"):
        read_evidence(frame)


def test_read_input_rejects_parquet_string_that_is_not_utf8():
    invalid = pyarrow.array([b"\xff"]).view(pyarrow.string())
    pyarrow.parquet.write_table(pyarrow.table({"s": invalid, "p": ["r"], "o": ["b"]}), "in.parquet")
    with pytest.raises(InputError, match="not Parquet"):
        read_evidence("in.parquet")
