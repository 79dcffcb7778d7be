"""The subcommands of `sad-lab`."""
