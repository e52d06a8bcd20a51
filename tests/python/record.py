# SPDX-License-Identifier: MIT
"""What the steps of a script in the guest left behind. See record.sh."""

from dataclasses import dataclass
from pathlib import Path


@dataclass
class Record:
    folder: Path

    def outcome(self, step):
        status, stdout, stderr = (
            (self.folder / f"{step}.{part}").read_text() for part in ("status", "stdout", "stderr")
        )
        return int(status), stdout, stderr

    def output(self, step):
        """All that a step printed, which must have succeeded."""
        status, stdout, stderr = self.outcome(step)
        assert status == 0, f"{step}: exit {status}\n{stdout}{stderr}"
        return stdout + stderr

    def complaint(self, step):
        """The message of a step that must have failed."""
        status, stdout, stderr = self.outcome(step)
        assert status != 0, f"{step} succeeded\n{stdout}{stderr}"
        return stderr
