"""`doctor`."""

import sys

import click

from recli.cli.views import output
from recli.shared.site import Site


@click.command()
@click.option("--gpu", is_flag=True, help="Compare every model and layer on each GPU with the CPU.")
def doctor(gpu: bool) -> None:
    """Check the variables, plug-ins, services, models and devices here."""
    if gpu:
        from recli.worker.selftest.report import report

        text, passed = report()
        click.echo(output.printable(text))
        sys.exit(0 if passed else 1)

    from recli.worker.runtime.diagnosis import diagnose

    healthy = True
    for subject, passed, finding in diagnose(Site.from_environment()):
        verdict = click.style("ok  ", fg="green") if passed else click.style("FAIL", fg="red")
        click.echo(
            f"{verdict} {subject:<10} " + output.printable(finding).replace("\n", "\n" + " " * 16)
        )
        healthy &= passed
    sys.exit(0 if healthy else 1)
