"""The experiments, and the pages of tables and plots that they make."""
