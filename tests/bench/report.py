"""The benchmark's figures, as a table and as JSON."""

import json
import operator
import os
import re
from dataclasses import asdict, dataclass
from pathlib import Path

from cluster import slurm_version


@dataclass
class Row:
    target: str
    what: str
    value: float | None
    unit: str
    goal: str
    verdict: str


class Report:
    """Prints each row as it comes, and keeps the JSON file current."""

    def __init__(self, path: Path, settings: dict[str, object]) -> None:
        model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        self.path = path
        self.rows: list[Row] = []
        self.machine = {
            "cpu": model[1] if model else "unknown",
            "cores": os.cpu_count(),
            "slurm": "{}.{:02}".format(*slurm_version()),
            "load_at_start": os.getloadavg()[0],
        } | settings
        print(json.dumps(self.machine), flush=True)

    def add(self, target: str, what: str, value: float, unit: str, goal: str = "") -> None:
        """Record a figure. `goal` is, for example, "<= 1.25"."""
        verdict = ""
        if goal:
            relation, bound = goal.split()
            holds = {"<=": operator.le, ">=": operator.ge}[relation](value, float(bound))
            verdict = "met" if holds else "MISSED"
        self._keep(Row(target, what, round(value, 4), unit, goal, verdict))

    def fail(self, target: str, cause: str) -> None:
        self._keep(Row(target, cause, None, "", "", "FAILED"))

    def _keep(self, row: Row) -> None:
        self.rows.append(row)
        value = "" if row.value is None else f"{row.value:,.{0 if abs(row.value) >= 100 else 2}f}"
        cells = f"{row.target:<9} {row.what:<72} {value:>11} {row.unit:<10} {row.goal:<8}"
        print(f"{cells} {row.verdict}".rstrip(), flush=True)
        document = {"machine": self.machine, "rows": [asdict(kept) for kept in self.rows]}
        self.path.write_text(json.dumps(document, indent=1) + "\n")
