"""A command whose --help shows its flags under headings."""

import textwrap
from collections.abc import Mapping, Sequence

import click

_WIDTH = 100
_FLAG_COLUMNS = 26


def grouped(
    headings: Mapping[str, str], *, in_brief: Sequence[str] = (), rest: str = "Other options"
) -> type[click.Command]:
    """A class for `click.command(cls=...)`. Each heading has its flags, joined by spaces.

    The flags that no heading names come last, under `rest`. The headings `in_brief` get only
    their flags' names.
    """

    class Grouped(click.Command):
        def get_help(self, ctx: click.Context) -> str:
            ctx.max_content_width = _WIDTH
            ctx.terminal_width = ctx.terminal_width or _WIDTH
            return super().get_help(ctx)

        def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
            records = {
                max(each.opts, key=len): record
                for each in self.get_params(ctx)
                if isinstance(each, click.Option) and (record := each.get_help_record(ctx))
            }
            sections = {
                heading: {flag: records.pop(flag) for flag in flags.split()}
                for heading, flags in headings.items()
            }
            for heading, own in (sections | {rest: records}).items():
                with formatter.section(heading):
                    if heading in in_brief:
                        width, lead = formatter.width, " " * formatter.current_indent
                        names = textwrap.wrap(", ".join(own), width - 2, break_on_hyphens=False)
                        formatter.write("".join(f"{lead}{line}\n" for line in names))
                    else:
                        formatter.write_dl(list(own.values()), col_max=_FLAG_COLUMNS)

    return Grouped
