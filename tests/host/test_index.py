import os

import pytest

from codewave.base.locks import RecordFile
from codewave.errors import TaskError
from codewave.host import index as index_module
from codewave.host.index import TaskIndex
from codewave.records import BackgroundTask
from codewave.tasks.store import TaskRecord, remove_files, save_unheld


def save(sessions, session, task_id, start=1, background=True):
    """A record that was written long ago."""
    log = sessions / session / "tasks" / f"{task_id}.log"
    task = BackgroundTask(
        id=task_id, type="shell", status="completed", start_time=start, output_path=str(log)
    )
    save_unheld(record := TaskRecord(task=task, owner="main", background=background, log_limit=1000))
    for path in (log.with_suffix(".json"), log.parent):
        os.utime(path, (start, start))
    return record


def test_a_second_look_reads_only_what_has_changed(tmp_path, monkeypatch):
    old = [save(tmp_path, f"s{number % 5}", f"b{number}", number + 1) for number in range(50)]
    (tmp_path / "s0" / "tasks" / "bad.json").write_text("{")
    os.utime(tmp_path / "s0" / "tasks", (1, 1))
    (tmp_path / "stray").touch()
    index = TaskIndex(tmp_path)
    assert index.records() == old

    read, real = [], index_module.read_record
    monkeypatch.setattr(index_module, "read_record", lambda path: read.append(path.stem) or real(path))
    new = save(tmp_path, "s1", "new", 100)
    remove_files(old[2].stem)
    assert index.records() == [*old[:2], *old[3:], new]
    assert set(read) == {"new"}


def test_a_unique_prefix_finds_a_background_task(tmp_path):
    save(tmp_path, "s1", "b12")
    save(tmp_path, "s2", "b13")
    save(tmp_path, "s2", "b124", background=False)
    index = TaskIndex(tmp_path)
    assert index.find(" b12\r").task.id == "b12"
    with pytest.raises(TaskError, match="b12, b13"):
        index.find("b1")
    for typed in ("", "*", "b1?", "b124", "b12.", "b12.json", "../../s1/tasks/b12", "\0"):
        with pytest.raises(TaskError, match="not found"):
            index.find(typed)


def test_a_task_is_seen_to_be_lost_though_no_file_has_changed(tmp_path):
    record = save(tmp_path, "s1", "b1").with_task(status="running")
    holder = RecordFile(record.stem)
    holder.write(record.model_dump())
    index, folder = TaskIndex(tmp_path), tmp_path / "s1" / "tasks"
    os.utime(folder, (1, 1))
    assert index.records() == [record]
    holder.close()
    os.utime(folder, (1, 1))
    assert index.records()[0].task.status == "failed"
