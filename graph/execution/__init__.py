"""Running operations: parsing within limits, executing, and wording errors."""
