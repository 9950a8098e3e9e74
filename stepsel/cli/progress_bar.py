"""Shows a long job's progress on standard error, and leaves no trace."""

import time
from typing import TYPE_CHECKING

from rich.console import Console

from stepsel.report.document import visible

if TYPE_CHECKING:
    from rich.progress import Progress

_QUIET_SECONDS, _REFRESH_SECONDS = 0.4, 0.1


class ProgressBar:
    """It is redrawn by the job itself: a thread of its own would be in the way of forking workers."""

    def __init__(self) -> None:
        self._bar: Progress | None = None
        self._due: float | None = None

    def update(self, label: str, share: float | None) -> None:
        if share is None:
            if self._bar is not None:
                self._bar.stop()
            self._bar = self._due = None
        elif self._due is None:
            self._due = time.monotonic() + _QUIET_SECONDS
        elif time.monotonic() >= self._due:
            self._due = time.monotonic() + _REFRESH_SECONDS
            self._bar = self._bar or _started(label)
            self._bar.update(self._bar.task_ids[0], completed=share, refresh=True)


def _started(label: str) -> "Progress":
    from rich import progress

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    bar.add_task(visible(label), total=1)
    bar.start()
    return bar
