"""Turns a claim's text into text that may leave the memory, or refuses it."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from brain.formats import layout, markup
from brain.formats.claim import Claim
from brain.formats.phrases import MARK
from brain.formats.scope import is_private, project_or_none
from brain.importers.checkouts import is_folder
from brain.ops.projects import tracking
from brain.ops.sanitize import is_redacted
from brain.store.previews import preview_text
from brain.text.secrets import redact
from brain.text.words import words
from brain.wiki import pages, sessions
from brain.wiki.tree import Tree

_QUOTED = re.compile(r"“[^“”]+”|\"[^\"]+\"|«[^«»]+»|„[^„“]+“|「[^「」]+」|(?<!\w)['‘][^'‘’]+['’](?!\w)")
_SHORTEST_PHRASE, _SHORTEST_QUOTE = 3, 5
"""In words. A term keeps its quotation marks, a user's phrase loses them, and a quote does not go out."""
_CLAUSE_END = re.compile(r"[.:;] |, (?=which )")
_SHORTEST_CLAUSE = 5
_WEB_LINK = re.compile(r"(?<!!)\[([^\[\]]+)\]\((https?://[^\s()]+)\)")
_IMPORT = re.compile(r"(?<![\w/.+-])(@\S*[\w/])")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ufeff]")
_OWN_MARKUP = re.compile(r"<!--\s*(?:brain|[bc]):|</?brain-(?:memory|dream)>")
_SESSION = re.compile(
    r"(?i)\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\bc:[0-9a-z]{10}\b|\bsessions/(?:\d{4}/\d\d|undated)/"
)
_THE_OWNER = re.compile(r"\b([Tt])he owner\b(?! of\b)")
# Where Linux and macOS keep people's files. Any other leading slash may be a route or a slash command.
_ROOTS = ("home", "Users", "root", "tmp", "private", "var/folders", "var/home", "mnt", "media", "Volumes")
_PATH_END = r"(?![\w-]|\.\w)"


class UnfitError(Exception):
    """The text cannot be published. The argument is the reason, as `Published.left_out` gives it."""


class Wording:
    def __init__(self, tree: Tree, project: str) -> None:
        """`tree` is scoped to the project."""
        self._tree, whole = tree, tree.whole
        known, infos = tracking.load_projects(whole), sessions.list_all(whole)
        others = {known.canonical(name) for name in (*known.names, *whole.policy.private)} - {project}

        def names(name: str) -> set[str]:
            return set(filter(project_or_none, (name, *known.aliases(name), *known.folders(name))))

        own = names(project)
        foreign = {name for other in others for name in names(other)} - own
        hidden = {layout.project_short_name(name) for name in others if is_private(name, whole.policy)}
        hidden -= set(map(layout.project_short_name, own))
        remotes = {name for name in foreign if "/" in name and not is_folder(name)}
        self._other_project = re.compile(rf"(?i)(?<![^\W_])(?:{_any_of(hidden | remotes)})(?![^\W_])")
        inner = {name for name in foreign if any(name.startswith(f"{folder}/") for folder in own)}
        self._checkout = re.compile(
            rf"(?<![\w/.-])(?!(?:{_any_of(inner)}){_PATH_END})"
            rf"(?:{_any_of(form for name in own if is_folder(name) for form in _forms(name))})"
            rf"(?:(?P<slash>[/\\])(?=[\w.])|[/\\]?{_PATH_END}(?! \S*[/\\]))"
        )
        folders = (name for name in (*own, *foreign, Path.home().as_posix(), str(whole.git.root)))
        roots = _any_of({*_ROOTS, *(name.split("/")[1] for name in folders if name.startswith("/"))})
        self._local = re.compile(
            rf"(?:(?<![\w/.*}}>])(?:/(?:{roots})(?![\w-])|~[\w-]*[/\\]|[A-Za-z]:[/\\]|\\\\\w|(?:/\w+)+/(?:Users|home)/)"
            rf"|(?<!\w)-(?:Users|home)-|\bfile://|\$\{{?HOME\}}?/|%USERPROFILE%)"
        )
        # A short id without a digit, such as `notes`, is also a word.
        self._sessions = {
            form
            for info in infos
            for form in (info.id, info.id[:8])
            if len(form) >= 8 and re.search(r"\d", form)
        }
        self._sessions -= {name for name in self._sessions if re.fullmatch(r"[\d-]+", name)}

    def statement(self, source: str, path: str, claim: Claim | None = None) -> str:
        """One line of inert Markdown for a claim's or a person's text in the file at `path`."""
        statement, separator, last = source.rpartition("; ")
        if separator and "[[" in last and markup.pointer_in(last):
            source = f"{statement}."
        source = markup.replace_links(source, lambda link: self._label(link, path))
        source = markup.rewrite(source, lambda match: match[0], lambda text: _WEB_LINK.sub(r"\1 (\2)", text))
        text = _CONTROL.sub("", preview_text(source))
        if claim and not claim.by_hand:
            text = self._without_quotes(text, claim)
        text = self._checkout.sub(lambda match: "" if match["slash"] else ".", text)
        if claim and claim.kind in ("lesson", "instruction", "correction"):
            # A trap or a rule is still of use without the path.
            text = markup.replace(text, "code", self._without_path)
        self._check(text)
        return markup.as_paragraph(markup.rewrite(text, self._span, self._prose))

    def code(self, code: str) -> str:
        code = self._checkout.sub(lambda match: "" if match["slash"] else ".", _CONTROL.sub("", code))
        self._check(code)
        if _OWN_MARKUP.search(code):
            raise UnfitError("markup")
        return "\n".join(map(str.rstrip, code.strip("\n").split("\n")))

    def name(self, text: str) -> str:
        """A title, heading or topic, as inert Markdown. Empty if it may not go out, or names the owner."""
        if _THE_OWNER.search(text) or not set(words(self._tree.policy.owner)).isdisjoint(words(text)):
            return ""
        try:
            return self.statement(markup.escape(text), "")
        except UnfitError:
            return ""

    def _label(self, link: markup.Link, path: str) -> str:
        target = pages.resolve(self._tree.whole, link.target, path)
        if target and layout.is_session_file(target):
            raise UnfitError("session")
        if target and not self._tree.shows(target):
            raise UnfitError("other project")
        return markup.escape_inline(link.label or link.target.rpartition("/")[2] or link.anchor or "")

    def _without_quotes(self, text: str, claim: Claim) -> str:
        """Cut the text before the clause in which it quotes a conversation's user."""
        prose = markup.replace(text, "code", lambda match: "x" * len(match[0]))
        for quote in _QUOTED.finditer(prose):
            quoted = words(text[quote.start() : quote.end()])
            if len(quoted) >= _SHORTEST_PHRASE and self._was_typed(quoted, claim):
                start, stop = quote.span()
                if len(quoted) < _SHORTEST_QUOTE and not text[:start].endswith(": "):
                    return self._without_quotes(
                        text[:start] + text[start + 1 : stop - 1] + text[stop:], claim
                    )
                # A quote that is a whole clause takes along the clause that introduces it.
                ends = [end.start() for end in _CLAUSE_END.finditer(prose, 0, start - 1)]
                if not ends or len(words(text[: ends[-1]])) < _SHORTEST_CLAUSE:
                    raise UnfitError("quote")
                return self._without_quotes(f"{text[: ends[-1]]}.", claim)
        return text

    def _was_typed(self, quoted: Sequence[str], claim: Claim) -> bool:
        cited = filter(None, map(self._tree.session, {citation.path for citation in claim.citations}))
        turns = (turn for session in cited if session.kind == "conversation" for turn in session.turns)
        phrase = " ".join(quoted)
        return any(turn.role == "user" and phrase in " ".join(words(turn.text)) for turn in turns)

    def _without_path(self, span: re.Match[str]) -> str:
        return "a local path" if self._local.match(span[0].strip("` ")) else span[0]

    def _check(self, text: str) -> None:
        if is_redacted(text) or MARK in text or redact(text) != text:
            raise UnfitError("secret")
        if self._local.search(text):
            raise UnfitError("local path")
        if _SESSION.search(text) or not self._sessions.isdisjoint(re.findall(r"[\w-]+", text)):
            raise UnfitError("session")
        if self._other_project.search(text):
            raise UnfitError("other project")

    def _span(self, match: re.Match[str]) -> str:
        if not match["code"]:
            return self._prose(match[0])
        if _OWN_MARKUP.search(match[0]):
            raise UnfitError("markup")
        return match[0]

    def _prose(self, text: str) -> str:
        owner = self._tree.policy.owner
        text = _THE_OWNER.sub(lambda match: owner or ("A" if match[1] == "T" else "a") + " maintainer", text)
        # Hosts read `@name` as an order to load that file, except in code.
        return "".join(
            markup.code(part) if index % 2 else _escaped(part)
            for index, part in enumerate(_IMPORT.split(text))
        )


def _escaped(text: str) -> str:
    # Only Obsidian reads `#12` as a tag.
    text = re.sub(r"\\#(?=\d)", "#", re.sub(r"(?<![^\W_])@", "&#64;", markup.escape_inline(text)))
    return re.sub(r"\\<(?=!--|/?brain-)", "&lt;", text)


def _any_of(texts: Iterable[str]) -> str:
    """A pattern for any of the texts, which prefers the longest."""
    return "|".join(map(re.escape, sorted(filter(None, texts), key=len, reverse=True))) or "(?!)"


def _forms(folder: str) -> set[str]:
    """The ways in which a claim may write a folder."""
    return {folder, folder.replace("/", "\\"), re.sub(r"^/(?:Users|home)/[^/]+(?=/)", "~", folder)}
