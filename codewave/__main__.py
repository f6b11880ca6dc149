import sys

from codewave.cli.main import main

sys.exit(main())
