"""Sets a rival as well as it can be set, on pages that no figure is measured on."""
