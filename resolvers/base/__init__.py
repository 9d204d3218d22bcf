"""What every layer uses: callers, budgets, limits, pages, units and background tasks."""
