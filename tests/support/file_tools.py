"""The file tools of one agent, behind a real gate."""

from codewave.config import Folders, Settings
from codewave.files.seen import SeenFiles
from codewave.files.writer import FileWriter
from codewave.permissions.gate import Gate
from codewave.permissions.policy import Policy
from codewave.tools.edit import EditTool, WriteTool
from codewave.tools.read import ReadTool
from codewave.tools.search import GlobTool, GrepTool


class FileTools:
    """It also stands in for the turn, as the `Call` of each call."""

    def __init__(self, project, writer=None, approver=None, mode="accept-edits", **settings):
        self.writer = writer or FileWriter()
        self.describe = None
        policy = Policy(Folders.of(project), Settings(permission_mode=mode, **settings))
        gate, seen = Gate(policy, approver, lambda event: None), SeenFiles()
        self._read = ReadTool(project, gate, seen)
        self._edit = EditTool(project, gate, seen, self.writer)
        self._write = WriteTool(project, gate, seen, self.writer)
        self._glob, self._grep = GlobTool(project, gate), GrepTool(project, gate)

    def if_interrupted(self, describe):
        self.describe = describe

    async def read(self, path, **more):
        return await self._read.run({"file_path": str(path), **more}, self)

    async def edit(self, path, old, new, **more):
        arguments = {"file_path": str(path), "old_string": old, "new_string": new, **more}
        return await self._edit.run(arguments, self)

    async def write(self, path, content, **more):
        return await self._write.run({"file_path": str(path), "content": content, **more}, self)

    async def glob(self, pattern, **more):
        return (await self._glob.run({"pattern": pattern, **more}, self)).text.split("\n")

    async def grep(self, pattern, **more):
        return (await self._grep.run({"pattern": pattern, **more}, self)).text.split("\n")
