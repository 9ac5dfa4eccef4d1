"""Flushing files to disk."""

from toolkit.install import filesystem


def test_many_paths_are_synced_with_one_call(tmp_path, monkeypatch):
    paths = [tmp_path / str(number) for number in range(300)]
    for path in paths:
        path.touch()
    calls = []
    monkeypatch.setattr(filesystem, "_sync_file_system", calls.append)
    filesystem.sync_paths(paths)
    assert len(calls) == 1
