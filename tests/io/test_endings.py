"""The endings in the manual that no other test writes."""

import struct
import zipfile
from pathlib import Path

import eeglabio.raw
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import rootward as rw

TABLE = pd.DataFrame(
    [[n * n % 7 + 0.5, n * n % 5 - 0.25] for n in range(12)], None, ["flow", "level"]
)


def zipped(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def zst(path):
    with pa.output_stream(path, compression="zstd") as file:
        file.write(TABLE.to_csv(index=False).encode())


def xls(path):
    path.write_bytes((Path(__file__).with_name("awkward") / "workbook.xls").read_bytes())


def xlsm(path):
    with path.open("wb") as file:
        TABLE.to_excel(file, index=False, engine="openpyxl")


def ods(path):
    name = '<table:table-cell office:value-type="string" office:string-value="{}"/>'
    number = '<table:table-cell office:value-type="float" office:value="{}"/>'
    rows = [map(name.format, TABLE), *(map(number.format, row) for row in TABLE.to_numpy())]
    body = "".join(f"<table:table-row>{''.join(row)}</table:table-row>" for row in rows)
    members = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest/>",
        "content.xml": f'<table:table table:name="Data">{body}</table:table>',
    }
    zipped(path, members)


def xlsb(path):
    def record(kind, body=b""):
        return (
            bytes([kind] if kind < 128 else [kind % 128 + 128, kind // 128])
            + bytes([len(body)])
            + body
        )

    def text(words):
        return struct.pack("<I", len(words)) + words.encode("utf-16-le")

    sheet = record(0x94, struct.pack("<4I", 0, len(TABLE), 0, 1)) + record(0x91)
    for row, cells in enumerate([TABLE.columns, *TABLE.to_numpy()]):
        sheet += record(0, struct.pack("<I21x", row))
        for column, cell in enumerate(cells):
            kind, value = (5, struct.pack("<d", cell)) if row else (6, text(cell))
            sheet += record(kind, struct.pack("<I4x", column) + value)
    listed = record(0x9C, struct.pack("<2I", 0, 1) + text("rId1") + text("Data"))
    link = '<Relationships><Relationship Id="rId1" Type="{}" Target="{}"/></Relationships>'
    kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/"
    members = {
        "_rels/.rels": link.format(kinds + "officeDocument", "xl/workbook.bin"),
        "xl/_rels/workbook.bin.rels": link.format(kinds + "worksheet", "worksheets/sheet1.bin"),
        "xl/workbook.bin": listed + record(0x90) + record(0x84),
        "xl/worksheets/sheet1.bin": sheet + record(0x92),
    }
    zipped(path, members)


@pytest.mark.parametrize("write", [zst, xls, xlsm, ods, xlsb], ids=lambda write: write.__name__)
def test_ending(tmp_path, write):
    write(path := tmp_path / f"plant.{write.__name__}")
    pd.testing.assert_frame_equal(rw.read(path).frame, TABLE, check_index_type=False)


def test_matlab_in_hdf5(tmp_path):
    samples = np.random.default_rng(0).normal(size=(2, 300))
    eeglabio.raw.export_set(str(tmp_path / "it.set"), samples / 1e6, 100, ["Fz", "Cz"], fmt="v7.3")
    record = rw.read((tmp_path / "it.set").rename(tmp_path / "it.mat"))
    assert record.rate == 100
    assert_allclose(record.values, samples.T, rtol=1e-6)
