"""The command line. Exit status: 0, 1 for a failure, 2 for a wrong call, 3 from --check."""

import importlib
import pkgutil
from typing import Any

import click

from pqmeter import commands
from pqmeter_store.address_space import has_memory_ulimit, keep_address_space_small


class _Commands(click.Group):
    """Each module in `commands` holds one `command`, and is loaded only when it is needed."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_modules())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _modules():
            return None
        module = importlib.import_module(f"{commands.__name__}.{_modules()[cmd_name]}")
        command: click.Command = module.command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        if has_memory_ulimit():
            keep_address_space_small()
        from pqmeter_analysis.model.errors import ReportError
        from pqmeter_ingest.files.options import FileError
        from pqmeter_ingest.kafka.subscription import ConsumerError
        from pqmeter_probes.programs import ProgramError, ProgramUsageError
        from pqmeter_store.engine import OutOfMemoryError, StoreError

        try:
            return super().invoke(ctx)
        except (ReportError, ProgramUsageError) as error:
            raise click.UsageError(_shown(error)) from error
        except MemoryError as error:
            raise click.ClickException(str(OutOfMemoryError())) from error
        except BrokenPipeError:
            raise  # Click ends quietly.
        except (StoreError, FileError, ConsumerError, ProgramError, OSError) as error:
            raise click.ClickException(_shown(error)) from error


def _shown(error: Exception) -> str:
    """A message may quote a record's text, which must not steer the terminal."""
    from pqmeter_reports.render.terminal import printable

    return "\n".join(map(printable, str(error).split("\n")))


def _modules() -> dict[str, str]:
    return {
        module.name.rstrip("_").replace("_", "-"): module.name
        for module in pkgutil.iter_modules(commands.__path__)
    }


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="pqmeter", prog_name="pqmeter")
def main() -> None:
    """Measure what post-quantum TLS costs, who pays, and how sure you can be.

    \b
    Example:
      pqmeter demo
    """
