"""How to read a SOURCE. Each option is named after a field of `readers.format.Options`."""

import click

READING = [
    click.Option(
        ["--timezone"], metavar="ZONE", help="The zone of times that the SOURCEs give without one."
    ),
]
