"""Telling which format a file has: by its extension if stepsel reads it, and by its first bytes if it does not."""

import re

from stepsel.errors import DataError

BY_EXTENSION = {
    **dict.fromkeys((".xlsx", ".xlsm"), "xlsx"),
    **dict.fromkeys((".parquet", ".parq", ".pq"), "parquet"),
    **dict.fromkeys((".feather", ".arrow", ".ipc"), "feather"),
    **dict.fromkeys((".sas7bdat", ".xpt"), "sas"),
    **dict.fromkeys((".sav", ".zsav"), "spss"),
    ".dta": "stata",
}
_UNREAD_EXTENSIONS = """.xls .xlsb .ods .numbers .rds .rda .rdata .fst .qs .pkl .pickle .npy .npz .mat .h5 .hdf5 .nc
.mdb .accdb .sqlite .dbf .orc .avro .por .sas7bcat .mtw .mpj .mpx .mwx .jmp .omv .jasp .doc .docx .pdf .7z .rar
.tar .tgz"""
_NEEDING_AN_EXTENSION = (
    (rb"PK\x03\x04", "a zip archive or a workbook", ".zip or .xlsx"),
    (rb"\x1f\x8b", "compressed by gzip", ".gz"),
    (rb"BZh[1-9]1AY", "compressed by bzip2", ".bz2"),
    (rb"\xfd7zXZ", "compressed by xz", ".xz"),
    (rb"\x28\xb5\x2f\xfd", "compressed by zstd", ".zst"),
    (rb"PAR1[\x00-\x1f]", "a Parquet file", ".parquet"),
    (rb"ARROW1\0", "a Feather file", ".feather"),
    (rb"\$FL[23]@", "an SPSS file", ".sav"),
    (rb"<stata_dta>|[\x6e-\x73][\x01\x02]\x01\0", "a Stata file", ".dta"),
    (rb"HEADER RECORD\*{7}LIB", "a SAS transport file", ".xpt"),
    (rb"\0{12}\xc2\xea\x81\x60", "a SAS data set", ".sas7bdat"),
)
_UNREAD = (
    (rb"\xd0\xcf\x11\xe0", "an old or password-protected Office file"),
    (rb"%PDF-", "a PDF"),
    (rb"SQLite format 3", "an SQLite database"),
    (rb"FEA1", "a Feather file of version 1"),
    (rb"\x89HDF", "an HDF5 file"),
    (rb"RDX[23]\n|X\n\0\0", "an R data file"),
    (rb"\*\*COMPRESSED\*\*", "a SAS CPORT file"),
    (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a", "an image"),
    (rb".{257}ustar", "a tar archive"),
    (rb"version https://git-lfs", "a Git LFS pointer"),
    (rb'\W{0,3}?\s*(\[\s*)?\{\s*"[^"\n]*"\s*:', "JSON"),
    (rb"\W{0,3}?\s*<(?i:!doctype|html|\?xml|table)", "HTML or XML"),
)


def kind_by_extension(name: str, suffix: str) -> str:
    if suffix in _UNREAD_EXTENSIONS.split():
        raise DataError(f"stepsel does not read {suffix} files. Save {name} as CSV, .xlsx or Parquet.")
    return BY_EXTENSION.get(suffix, "text")


def refuse_unread_format(name: str, start: bytes) -> None:
    for signature, what in _UNREAD:
        if re.match(signature, start, re.DOTALL):
            raise DataError(f"{name} is {what}, which stepsel does not read. Save the table as CSV, .xlsx or Parquet.")


def refuse_other_than_text(name: str, start: bytes, is_packed: bool) -> None:
    """`start` is the first few hundred bytes, after any unpacking."""
    refuse_unread_format(name, start)
    for signature, what, extension in _NEEDING_AN_EXTENSION:
        if re.match(signature, start):
            if is_packed:
                raise DataError(f"What is packed in {name} is {what}. Unpack it first: only text can be read packed.")
            raise DataError(f"{name} is {what}. Save it under a name that ends in {extension}, and give that name.")
