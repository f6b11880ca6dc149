import sys

from codewave.cli.main import program

sys.exit(program())
