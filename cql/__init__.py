"""Storage: the tables, and the two engines that keep them."""
