import sys

from muzero.cli import as_a_process

sys.exit(as_a_process())
