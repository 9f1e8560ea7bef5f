"""What one place in the source has asked of one kind of memory."""

from numpy import ascontiguousarray

from course.analyses import requests
from course.analyses.contention import AtomicHistory
from course.simulator.events import Ints, Site


class Traffic:
    def __init__(self, site: Site, space: str) -> None:
        self.kind, self.space = site.kind, space
        self.parts, self.size = requests.parts(site.dtype)
        self.accesses = self.requests = 0
        # Sectors or wavefronts: as many as were taken, and the fewest that would have done.
        self.taken = self.fewest = 0
        self.distinct = self.passes = self.busiest = 0

    def add(self, lanes: Ints, offsets: Ints) -> None:
        self.accesses += lanes.size
        if lanes.size == 1 or self.space == "local":
            asked = taken = fewest = distinct = 1
        elif self.space == "shared":
            distinct = 0
            asked, taken, fewest = requests.count_wavefronts(
                ascontiguousarray(lanes), ascontiguousarray(offsets), self.size
            )
        else:
            asked, taken, distinct, fewest = requests.count_sectors(
                ascontiguousarray(lanes), ascontiguousarray(offsets), self.size * self.parts
            )
        self.requests += asked
        self.taken += taken
        self.fewest += fewest
        self.distinct += distinct

    def add_atomic(self, lanes: Ints, offsets: Ints, history: AtomicHistory) -> None:
        lanes, offsets = ascontiguousarray(lanes), ascontiguousarray(offsets)
        asked, passes, sectors, busiest = history.add(lanes, offsets)
        self.accesses += lanes.size
        self.requests += asked
        self.passes += passes
        self.busiest = max(self.busiest, busiest)
        self.taken += sectors

    def add_to(self, counts: dict[str, int]) -> None:
        """Add to a line's counts, under the names in `Counters`."""
        prefix, excess = f"{self.space}_{self.kind}", self.taken - self.fewest
        counts[f"{prefix}s"] += self.accesses
        if self.space == "local":
            return
        found = {"requests": self.requests}
        if self.kind == "atomic":
            found["passes"] = self.passes
            if self.space == "global":
                found["sectors"] = self.taken
            busiest = f"{prefix}s_on_busiest_address"
            counts[busiest] = max(counts[busiest], self.busiest)
        elif self.space == "global":
            used = self.distinct * self.size
            found.update(sectors=self.taken, bytes_used=used, excess_sectors=excess)
        elif self.space == "shared":
            found.update(wavefronts=self.taken, conflicts=excess)
        else:
            prefix, found["passes"] = "constant", self.distinct
        for name, count in found.items():
            # The parts of a complex element lie side by side, so each costs what the first does.
            counts[f"{prefix}_{name}"] += count * self.parts
