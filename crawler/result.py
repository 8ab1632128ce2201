"""What a crawl returns, and says to its user."""

from dataclasses import dataclass

from webclf.store.status import Cause, Period, SeedStatus
from webclf.wording import counted, listed

_SEEDS_LISTED = 20


@dataclass(frozen=True)
class CrawlResult:
    """Where the crawl's seeds stand, counting earlier runs too."""

    new_pages: int
    seeds: list[SeedStatus]
    failures: list[Cause]
    disputed: list[str]
    """The seeds that landed where one with another label did. Their pages have no label."""
    n_shells: int
    """The new pages that are plainly script shells, and were not rendered."""
    wanted_share: list[Period]
    """For a steered crawl, how many of its pages look wanted, from the first to the last."""

    @property
    def pages(self) -> int:
        return sum(seed.pages for seed in self.seeds)

    @property
    def waiting(self) -> int:
        return sum(seed.waiting for seed in self.seeds)

    @property
    def failed_seeds(self) -> list[SeedStatus]:
        return [seed for seed in self.seeds if seed.failed]

    def notes(self) -> list[str]:
        """Return what a user should hear besides the number of pages."""
        failed = self.failed_seeds
        notes = [f"No pages from {seed.url}: {seed.outcome}." for seed in failed[:_SEEDS_LISTED]]
        if len(failed) > _SEEDS_LISTED:
            notes.append(f"No pages from {len(failed) - _SEEDS_LISTED:,} more seeds.")
        notes += [
            f"{seed.url} has moved to another domain: {seed.final_url}"
            for seed in self.seeds
            if seed.moved
        ]
        if self.disputed:
            notes.append(
                "Seeds with different labels landed on one site, so its pages have no label: "
                f"{listed(self.disputed, _SEEDS_LISTED)}. Give them one label, or remove some."
            )
        if self.n_shells:
            shells = counted(self.n_shells, "page")
            notes.append(f"--render would help at least {shells} that only scripts can fill.")
        if self.failures:
            causes = ", ".join(f"{each.cause} ({each.count:,})" for each in self.failures[:5])
            notes.append(f"Failed URLs: {causes}. `webclf status` has the details.")
        if periods := self.wanted_share:
            n_wanted, n_scored = sum(p.wanted for p in periods), sum(p.pages for p in periods)
            notes.append(
                f"Pages that look wanted: {n_wanted:,} of {n_scored:,}. "
                "`webclf export` gives each page's score."
            )
        if self.waiting:
            limits = "--pages-per-site" if periods else "--pages-per-seed"
            notes.append(
                f"URLs still waiting: {self.waiting:,}. "
                f"Raise --max-pages, {limits} or --depth to fetch them."
            )
        return notes
