"""The `[lifecycle]` table."""

import math
from collections.abc import Iterable

from pydantic import Field

from hookwell.config.section import Section
from hookwell.config.settings import Source
from hookwell.domain.constants import DAY


class LifecycleConfig(Section):
    table_days: int = Field(default=90, ge=1, le=3650)
    """Days that a finished event stays in the DynamoDB table."""
    archive_days: int = Field(default=365, ge=1, le=36_500)
    """Days that it then stays in the S3 archive."""

    def validate_retention(self, sources: Iterable[Source]) -> None:
        """Raise `ValueError` if a record could expire while duplicates can still arrive, and run again."""
        for source in sources:
            provider = source.load_provider()
            duplicate_window_seconds, reason = max(
                (provider.retry_period, "its provider can send an event again"),
                (provider.tolerance, "its tolerance accepts a signed request"),
            )
            for name, days in (("table_days", self.table_days), ("archive_days", self.archive_days)):
                if days * DAY < duplicate_window_seconds:
                    min_days = math.ceil(duplicate_window_seconds / DAY)
                    raise ValueError(
                        f"lifecycle.{name}: {days} is too short for source {source.name!r}, as {reason} "
                        f"for {min_days} days; set it to {min_days} or more"
                    )
