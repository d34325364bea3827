"""`brain completion`."""

from typing import Annotated, Literal

import typer

from brain.cli.output import say

app = typer.Typer()


@app.command()
def completion(
    shell: Annotated[
        Literal["bash", "zsh", "fish", "powershell"],
        typer.Argument(metavar="SHELL", help="bash, zsh, fish or powershell."),
    ],
) -> None:
    """Print the script that makes Tab complete commands and options.

    Save it where your shell reads it at its start. In zsh, that must be after `compinit`.

    Example: brain completion bash >> ~/.bashrc
    Example: brain completion zsh >> ~/.zshrc
    Example: brain completion fish > ~/.config/fish/completions/brain.fish
    Example: brain completion powershell >> $PROFILE
    """
    # Typer's own options for this guess the shell, and edit its start-up file without asking.
    from typer._completion_shared import get_completion_script

    # The empty line is for a start-up file that does not end its last one.
    say("", get_completion_script(prog_name="brain", complete_var="_BRAIN_COMPLETE", shell=shell))
