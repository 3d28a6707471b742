"""python -m rootward"""

from rootward.cli import main

main()
