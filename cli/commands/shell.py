"""`completion`."""

import click


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"], case_sensitive=False))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that lets Tab complete commands, options, graphs and grids.

    \b
    In ~/.bashrc:                  eval "$(recli completion bash)"
    In ~/.zshrc, after compinit:   eval "$(recli completion zsh)"
    In ~/.config/fish/config.fish: recli completion fish | source
    """
    from click.shell_completion import shell_complete

    shell_complete(context.find_root().command, {}, "recli", "_RECLI_COMPLETE", f"{shell}_source")
