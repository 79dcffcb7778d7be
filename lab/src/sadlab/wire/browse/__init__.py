"""Page graphs as real pages: Firefox, through tor with its defaults, beside the simulator."""
