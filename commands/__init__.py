"""The command line's commands. Each imports the engine only when it runs, so --help is quick."""
