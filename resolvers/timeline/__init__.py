"""Time: the clock, ranges, durations, and the intervals of a zone's calendar."""
