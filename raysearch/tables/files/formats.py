"""Tell a table's file format from its name, and name the formats that cannot be read."""

from pathlib import Path
from typing import Literal

from raysearch.errors import InputError

Format = Literal["text", "spreadsheet", "parquet", "feather"]

_READ: dict[str, Format] = {
    **dict.fromkeys([".parquet", ".parq", ".pq"], "parquet"),
    **dict.fromkeys([".feather", ".arrow", ".ipc"], "feather"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "spreadsheet"),
}
_COMPRESSION = {".gz", ".gzip", ".bz2", ".xz", ".snappy", ".zst", ".zstd", ".lz4", ".br", ".brotli"}
_SAVE = "Save the table as CSV, Parquet, Feather or .xlsx"
_UNPACK = "Unpack it, and name the table's file"
_REFUSED = {
    suffix: (name, remedy)
    for suffixes, name, remedy in [
        (".h5ad", "an AnnData file", f"{_SAVE}: anndata.read_h5ad(FILE).to_df().to_parquet(OUT)"),
        (".loom", "a Loom file", f"{_SAVE}: anndata.io.read_loom(FILE).to_df().to_parquet(OUT)"),
        (".mtx", "a Matrix Market file", f"{_SAVE}, or pass scipy.io.mmread(FILE) to TabularEncoder"),
        (".h5 .hdf .hdf5 .h5mu .h5seurat", "an HDF5 file", _SAVE),
        (".zarr", "a Zarr store", _SAVE),
        (".nc", "a NetCDF file", _SAVE),
        (".mat", "a MATLAB file", _SAVE),
        (".rds .rda .rdata", "an R data file", f"{_SAVE}: in R, write.csv(TABLE, OUT)"),
        (".sav .zsav .por", "an SPSS file", f"{_SAVE}: pandas.read_spss(FILE).to_parquet(OUT)"),
        (".dta", "a Stata file", f"{_SAVE}: pandas.read_stata(FILE).to_parquet(OUT)"),
        (".sas7bdat .xpt", "a SAS file", f"{_SAVE}: pandas.read_sas(FILE).to_parquet(OUT)"),
        (".json .jsonl .ndjson .geojson", "a JSON file", _SAVE),
        (".xml .html .htm", "an XML or HTML file", _SAVE),
        (".arff", "an ARFF file", _SAVE),
        (".svm .libsvm .svmlight", "a LIBSVM file", _SAVE),
        (".npy .npz", "a NumPy file", f"{_SAVE}, or pass the array to TabularEncoder"),
        (".pkl .pickle .joblib .pt", "a Python pickle", _SAVE),
        (".orc", "an ORC file", _SAVE),
        (".avro", "an Avro file", _SAVE),
        (".db .sqlite .sqlite3 .duckdb .mdb .accdb .dbf", "a database", _SAVE),
        (".numbers", "an Apple Numbers file", _SAVE),
        (".pdf .doc .docx", "a document", _SAVE),
        (".zip .tar .tgz .7z .rar", "an archive", _UNPACK),
        (".zst .zstd .lz4 .snappy .br .brotli", "compressed with other than gzip, bzip2 or xz", _UNPACK),
    ]
    for suffix in suffixes.split()
}


def format_of(path: Path) -> Format:
    """Return the format that a path's name says. Any unknown name is taken for text."""
    suffix = path.suffix.lower()
    inner = Path(path.stem).suffix.lower() if suffix in _COMPRESSION else suffix
    if _READ.get(inner) == "parquet" or (path.is_dir() and suffix not in (*_READ, ".zarr")):
        return "parquet"  # as in pandas' docs, `.parquet.gzip` names the codec inside the file
    if refused := _REFUSED.get(inner) or _REFUSED.get(suffix):
        raise InputError(f"{path} is {refused[0]}, which raysearch does not read. {refused[1]}.")
    if inner != suffix and inner in _READ:
        raise InputError(f"{path} is a compressed {inner} file. {_UNPACK}.")
    return _READ.get(suffix, "text")
