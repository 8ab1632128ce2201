"""Pages that stand in for a site: parked domains, bot checks, error pages, walls and shells."""
