"""What `export` and `import` share, so that what one writes the other reads back unchanged."""
