"""Each table's rows, in and out, and the reader that pages through them."""
