"""Write a channel that has only an index, of some packages that another channel serves."""

from collections.abc import Sequence
from pathlib import Path

from toolkit.channel.index.repodata import (
    NOARCH,
    REPODATA_FILE,
    SECTIONS,
    Repodata,
    get_section,
    serialize_repodata,
)
from toolkit.conda.records import RepoDataRecord, to_repodata_entry
from toolkit.core.filesystem import write_atomically


def write_subset_index(directory: Path, records: Sequence[RepoDataRecord], platform: str) -> None:
    """Index `records` in the subdirs `platform` and `noarch`, with their original URLs (CEP 15)."""
    for subdir in platform, NOARCH:
        repodata: Repodata = {"info": {"subdir": subdir}, "repodata_version": 2}
        repodata |= {section: {} for section in SECTIONS}
        for record in records:
            if record.subdir == subdir:
                file_name = record.file_name
                repodata["info"]["base_url"] = record.url.removesuffix(file_name)
                repodata[get_section(file_name)][file_name] = to_repodata_entry(record)
        write_atomically(directory / subdir / REPODATA_FILE, serialize_repodata(repodata))
