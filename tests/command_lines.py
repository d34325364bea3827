"""Parses `brain …` command lines as a shell and the real CLI would, without running them."""

import itertools
import re
import shlex

from typer.core import TyperGroup

from brain.cli.program import root_context

_ROOT = root_context()


def words_of(line):
    """The arguments, up to a comment, a pipe or a redirection."""
    lexer = shlex.shlex(re.sub(r"\s#\s.*|\s2>.*", "", line), posix=True, punctuation_chars="|&;<>")
    lexer.whitespace_split, lexer.commenters = True, ""
    return list(itertools.takewhile(lambda word: not re.fullmatch("[|&;<>]+", word), lexer))[1:]


def _is_path(param):
    return "Path" in str(param.type_descriptor.annotation)


def parse(words, *, whole=True):
    """Return the command's path, or raise the CLI's error. Unless `whole`, values may be missing."""
    ctx = _ROOT
    while True:
        command = ctx.command
        try:
            values, words, _ = command.make_parser(ctx).parse_args(list(words))
        except Exception as error:
            if whole or "requires an argument" not in str(error):
                raise
            return ctx.command_path
        for param in command.params if whole and "help" not in values else ():
            value = values.get(param.name)
            if value in (None, (), []):
                assert not param.required, f"{ctx.command_path} needs {param.name}"
            elif not (_is_path(param) or param.callback or str(value).isupper()):
                param.process_value(ctx, value)
        if words in ([], ["COMMAND"]):
            return ctx.command_path
        assert isinstance(command, TyperGroup), f"{ctx.command_path} takes no {words}"
        name, subcommand, words = command.resolve_command(ctx, words)
        ctx = subcommand.context_class(subcommand, parent=ctx, info_name=name)
