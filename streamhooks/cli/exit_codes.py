"""What the command's exit code means."""

EXIT_FAILED = 1
EXIT_CONFIG = 2
EXIT_BLOCKED = 3
