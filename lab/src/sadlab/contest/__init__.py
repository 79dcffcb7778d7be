"""The page that sets every defense beside ours, on visits to pages."""
