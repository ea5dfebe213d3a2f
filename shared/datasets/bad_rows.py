"""The rows that could not be read, gathered by what is wrong with them."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from recli.shared.datasets.packed import Packed

UNSPLIT = "unsplit"  # for a row of a file that gives no splits
_PLACES_SHOWN, _FAULTS_SHOWN = 5, 10
_PARTICULARS = re.compile(r"""(?<!\w)'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\d[\d,.]*""")


@dataclass
class _Fault:
    first: str
    count: int = 0
    places: list[str] = field(default_factory=list)


class BadRows:
    def __init__(self) -> None:
        self.by_split: Counter[str] = Counter()
        self._rows = Packed()
        self._faults: dict[tuple[str, str], _Fault] = {}

    def add(self, file: str, where: str, problem: str, split: str) -> None:
        self.by_split[split or UNSPLIT] += 1
        self._rows.append(message := f"{file}, {where}: {problem}")
        fault = self._faults.setdefault((file, _PARTICULARS.sub("", problem)), _Fault(message))
        fault.count += 1
        if 1 < fault.count <= _PLACES_SHOWN + 1:
            fault.places.append(where)

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[str]:
        return map(self._rows.__getitem__, range(len(self)))

    def summary(self) -> Iterator[str]:
        """One message for each fault, with how many rows have it."""
        faults = sorted(self._faults.values(), key=lambda fault: -fault.count)
        for fault in faults[:_FAULTS_SHOWN]:
            yield fault.first
            if fault.count > 1:
                more = ", …" if fault.count > len(fault.places) + 1 else ""
                places = ", ".join(fault.places)
                yield f"  {fault.count:,} rows have this fault, also {places}{more}"
        if rest := sum(fault.count for fault in faults[_FAULTS_SHOWN:]):
            yield f"{rest:,} more rows have other faults."

    def refusal(self) -> Iterator[str]:
        yield from self.summary()
        if rows := len(self):
            yield (
                f"Mend the {rows:,} bad row{'s' * (rows > 1)}, or go on without "
                f"{'them' if rows > 1 else 'it'}: add --skip-bad-rows. "
                "`recli data check --format json` lists each."
            )


def skipped_note(by_split: Mapping[str, int] | None) -> list[str]:
    """What stands beside any score on a dataset that was read with --skip-bad-rows."""
    if not by_split:
        return []
    words = {UNSPLIT: "before splitting"}
    counts = [f"{n:,} {words.get(split, f'in {split}')}" for split, n in sorted(by_split.items())]
    total = sum(by_split.values())
    return [f"Skipped {total:,} bad row{'s' * (total > 1)}: {', '.join(counts)}."]
