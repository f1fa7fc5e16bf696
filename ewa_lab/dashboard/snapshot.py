"""The settings, choices and period from which a session can be replayed, for Undo and for a change of settings."""

from typing import NamedTuple

from ewa_lab.dashboard.recording import Laboratory, Recording
from ewa_lab.dashboard.run import Run
from ewa_lab.dashboard.setup import Setup

Source = Setup | Laboratory


class Snapshot(NamedTuple):
    source: Source
    student: int | None = None
    picks: tuple[int, ...] = ()
    period: int = 0

    @classmethod
    def of(cls, session: Run | Recording) -> "Snapshot":
        if isinstance(session, Recording):
            return cls(session.laboratory, period=session.period)
        return cls(session.setup, session.student, session.picks, session.period)

    def play(self) -> Run | Recording:
        if isinstance(self.source, Laboratory):
            return Recording(self.source, self.period)
        return Run(self.source, self.student, self.picks, self.period)
