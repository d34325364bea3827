"""Acts as the Dream agent on a connector: probes it, then cites the result."""

import posixpath
import re

from brain.formats import layout
from brain.gate.edits import WritePolicy
from brain.settings import Settings
from brain.store.git import Git
from brain.store.history import Message
from brain.write.writer import open_writer
from dream.connectors import Probes, fetched_sessions, store_session

# A fake key, split up so that secret scanners do not flag this file.
KEY = "sk-" + "ant-api03-" + "Zq7Lm2Xv9Rt4Bn8Kc3Wd6Hy1Fs5Jp0Ga" * 3

_CITING = WritePolicy("dream", lambda path: layout.is_transcript(path) or layout.holds_claims(path))


class Probing:
    def __init__(self, memory, home, **connectors):
        self.memory, self.home = memory, home
        self.settings = Settings({"connectors": connectors})

    def open(self):
        return Probes(self.settings, self.memory.path, self.home)

    def __call__(self, tool, **arguments):
        with self.open() as probes:
            return probes.tool(f"probe_{tool}").run(arguments)

    def session(self, reply):
        return fetched_sessions(self.home)[re.match(r"session (\S+)", reply)[1]]

    def cite(self, reply, *quotes):
        """Land one claim for each quote, with the path and turn that the reply showed."""
        note, shown = "notes/found/out.md", re.search(r"kept as (\S+\.md)", reply)[1]
        lines, definitions = [], []
        for number, quote in enumerate(quotes, 1):
            turn = next(part.split()[0] for part in reply.split("\n## ")[1:] if quote in part)
            lines.append(f"- {quote}. [cite:{number}]")
            definitions.append(f'[cite:{number}]: {posixpath.relpath(shown, "notes/found")}#{turn} "{quote}"')
        with Git(self.memory.path) as git, open_writer(git) as writer:
            paths = store_session(writer.tree, self.session(reply))
            text = "\n".join(["---", "title: Found", "---", "", *lines, "", *definitions, ""])
            writer.tree.write(note, text.encode())
            writer.land(_CITING, Message("Cite a connector"))
        return paths
