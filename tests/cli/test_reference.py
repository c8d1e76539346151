"""docs/cli.md lists the commands as they are. To renew it: python -m tests.cli.test_reference"""

import click

from dilog.cli import dilog, query
from dilog.cli.reading_options import READING
from tests.support import ROOT

PAGE, MARK = ROOT / "docs" / "cli.md", "<!-- Generated from the commands' help. -->\n"
SHARED = {
    "Filters": query.FILTERS,
    "Time": query.CLOCK,
    "Output": query.OUTPUT,
    "Reading": READING,
    "Store and settings": query.STORE,
}


def options_table(options, context):
    records = filter(None, (option.get_help_record(context) for option in options))
    cells = ([" ".join(cell.split()).replace("|", r"\|") for cell in record] for record in records)
    rows = [f"| `{names}` | {text} |" for names, text in cells]
    return ["| Option | Meaning |", "|---|---|", *rows, ""] if rows else []


def command_sections(command, context):
    if isinstance(command, click.Group):
        for name, inner in sorted(command.commands.items()):
            yield from command_sections(inner, click.Context(inner, context, name))
        return
    groups = [title.lower() for title, options in SHARED.items() if options[0] in command.params]
    own = [p for p in command.params if not any(p in options for options in SHARED.values())]
    usage = " ".join([context.command_path, *command.collect_usage_pieces(context)[1:]])
    also = f" Shared options: {', '.join(groups)}." if groups else ""
    yield from (f"### `{usage}`", "", " ".join(command.help.split()) + also, "")
    yield from options_table(own, context)


def reference():
    context = click.Context(dilog, info_name="dilog")
    lines = ["", "## Commands", "", *command_sections(dilog, context), "## Shared options", ""]
    for title, options in SHARED.items():
        lines += [f"### {title}", "", *options_table(options, context)]
    return PAGE.read_text(encoding="utf-8").split(MARK)[0] + MARK + "\n".join(lines)


def test_the_reference_is_up_to_date():
    assert PAGE.read_text(encoding="utf-8") == reference()


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
