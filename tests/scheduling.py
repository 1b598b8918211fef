"""Assigns each test file to one xdist worker, so that its fixtures and caches are built once."""

from xdist.scheduler import LoadFileScheduling

CDK_TESTS = ("tests/infra/", "tests/compatibility/test_templates.py", "tests/monitoring/test_alarms.py")
"""These share a worker, because they share the synthesized stacks and the bundles."""


class FileScheduler(LoadFileScheduling):
    """xdist starts the groups with the most tests first, which include the longest."""

    def _split_scope(self, nodeid):
        return "cdk" if nodeid.startswith(CDK_TESTS) else super()._split_scope(nodeid)
