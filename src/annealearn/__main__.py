import sys

from annealearn.cli.app import main

sys.exit(main())
