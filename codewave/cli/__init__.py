"""Arguments and subcommands. Each loads only the front end that was asked for."""
