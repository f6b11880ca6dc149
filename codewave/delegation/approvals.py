"""Makes a task's row show that it waits for the person."""

from collections import Counter
from collections.abc import Sequence

from codewave.events import Approval, ApprovalRequest, Approver
from codewave.tasks.hosted import HostedTask


class ApprovalWaits:
    def __init__(self) -> None:
        self._open: Counter[str] = Counter()

    def marking(self, tasks: Sequence[HostedTask], approver: Approver) -> Approver:
        """An approver that marks `tasks` for as long as any question of theirs is open."""

        async def ask(request: ApprovalRequest) -> Approval:
            self._count(tasks, 1)
            try:
                return await approver(request)
            finally:
                self._count(tasks, -1)

        return ask

    def _count(self, tasks: Sequence[HostedTask], change: int) -> None:
        for task in tasks:
            self._open[task.id] += change
            if task.running:
                task.change(waiting_for="approval" if self._open[task.id] else None)
