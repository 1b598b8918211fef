"""Concurrent archivers, which share the archive lock and have their own checkpoints."""

import pytest

from hookwell.archiver.run import ArchiveError
from hookwell.domain.constants import DAY
from hookwell.domain.workers import Worker
from tests.support import (
    inject_aws_errors,
    make_config,
    make_recording_app,
    register_botocore_hook,
)

EVENT_COUNT, ROUND_SECONDS = 12, 900


@pytest.fixture
def pipeline(make_pipeline):
    pipeline = make_pipeline(make_recording_app()[0], make_config())
    for index in range(EVENT_COUNT):
        pipeline.deliver("stripe", id=f"evt_{index}")
    pipeline.clock.sleep(92 * DAY - pipeline.clock.now() % DAY + 30)
    return pipeline


def run_workers(pipeline, count, indexes=None):
    reports = []
    for index in indexes or range(count):
        pipeline.functions.archive(Worker(index, count))
        reports.append(pipeline.reports[-1])
    return reports


def is_lock_free(pipeline):
    if lock := pipeline.store.archive_lock.try_acquire(until=pipeline.clock.now() + 1):
        lock.release()
    return lock is not None


def count_archive_lines(pipeline):
    archive = pipeline.store.archive
    return sum(len(archive.read_lines(file_name)) for file_name in archive.list_files())


@pytest.mark.parametrize("count", [2, 4])  # as many as the shards, and more
def test_workers_archive_each_event_once(pipeline, count):
    reports = run_workers(pipeline, count)

    assert sum(report.archived for report in reports) == count_archive_lines(pipeline) == EVENT_COUNT
    assert max(report.archived for report in reports) < EVENT_COUNT


def test_worker_runs_while_another_is_writing_and_erasure_waits_for_both(pipeline):
    observations = []

    def run_second_worker(**_):
        if not observations:
            observations.append("started")
            [report] = run_workers(pipeline, 2, [1])
            observations.extend([report.outcome, is_lock_free(pipeline)])

    register_botocore_hook(pipeline, "archiver", "before-call.s3.PutObject", run_second_worker)
    run_workers(pipeline, 2, [0])

    assert observations == ["started", "finished", False]
    assert (count_archive_lines(pipeline), is_lock_free(pipeline)) == (EVENT_COUNT, True)


def test_no_worker_runs_during_an_erasure(pipeline):
    pipeline.store.archive_lock.try_acquire(until=pipeline.clock.now() + 300)

    assert [report.outcome for report in run_workers(pipeline, 2)] == ["locked", "locked"]
    assert count_archive_lines(pipeline) == 0


def test_duplicate_late_and_differently_counted_invocations_do_not_join_a_round(pipeline):
    run_workers(pipeline, 2, [0])

    reports = [*run_workers(pipeline, 2, [0]), *run_workers(pipeline, 4, [1]), *run_workers(pipeline, 1)]
    pipeline.clock.sleep(91)
    reports += run_workers(pipeline, 2, [1])

    assert [report.outcome for report in reports] == ["locked"] * 4


def test_failed_worker_keeps_the_lock_until_the_round_ends(pipeline):
    failing_operations = inject_aws_errors(pipeline, "archiver", "PutObject")
    with pytest.raises(ArchiveError):
        run_workers(pipeline, 2, [0])
    failing_operations.clear()
    run_workers(pipeline, 2, [1])

    pipeline.clock.sleep(699)
    assert not is_lock_free(pipeline)
    pipeline.clock.sleep(2)
    assert is_lock_free(pipeline)


@pytest.mark.parametrize("new_count", [1, 2, 4])
def test_share_of_a_worker_that_never_ran_is_archived_under_any_count(pipeline, new_count):
    run_workers(pipeline, 2, [0])
    pipeline.clock.sleep(ROUND_SECONDS)

    run_workers(pipeline, new_count)

    assert count_archive_lines(pipeline) == EVENT_COUNT


def test_shared_checkpoint_is_the_lowest_of_the_workers(pipeline):
    lock, until = pipeline.store.archive_lock, int(pipeline.clock.now()) + 60
    for index, checkpoints in enumerate([{"stripe": 7, "github": 3}, {"stripe": 5}]):
        handle = lock.try_acquire_shared(Worker(index, 2), until)
        for source, checkpoint in checkpoints.items():
            handle.save_checkpoint(source, checkpoint)
        handle.release()

    assert lock.try_acquire(until).checkpoints == {"stripe": 5, "github": 0}


@pytest.mark.parametrize(("old_count", "new_count"), [(1, 2), (2, 1), (2, 4)])
def test_new_count_resumes_from_the_checkpoints_of_the_old_one(pipeline, old_count, new_count):
    run_workers(pipeline, old_count)
    pipeline.clock.sleep(ROUND_SECONDS)
    read_keys = []
    register_botocore_hook(
        pipeline,
        "archiver",
        "after-call.dynamodb.Query",
        lambda parsed, **_: read_keys.extend(parsed["Items"]),
    )

    assert {report.outcome for report in run_workers(pipeline, new_count)} == {"finished"}
    assert read_keys == []
