"""`python -m dilog`."""

from dilog.cli import main

main()
