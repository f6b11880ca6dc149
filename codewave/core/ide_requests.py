"""Answers the requests of the review and of the editor."""

import asyncio
from typing import TYPE_CHECKING, Any

from codewave.core import committing
from codewave.core.conversation import Conversation
from codewave.errors import UsageError
from codewave.files.disk import shown
from codewave.project.grants import remember_grant
from codewave.protocol import languages, review
from codewave.protocol.requests import GiveTrust, Request

if TYPE_CHECKING:
    from codewave.core.workspace import Workspace


async def answer(workspace: "Workspace", conversation: Conversation, request: Request[Any]) -> object:
    desk, servers, root = conversation.review, conversation.languages, conversation.place.root
    match request:
        case GiveTrust(grant):
            await asyncio.to_thread(remember_grant, workspace.folders, grant, True)
            if grant == "languages":
                servers.trust()
        case review.ListReview(scope):
            return await desk.listing(scope)
        case review.GetDiff(scope, file):
            return await desk.diff(scope, file)
        case review.ActOnReviewed(scope, file, verb, hunk_id):
            await desk.act(scope, file, verb, hunk_id)
            if verb == "revert":
                conversation.tell_of_revert("a change in " * bool(hunk_id) + shown(root, file.path))
        case review.RewriteFiles(rewrites):
            conversation.note_edited(*(each.path for each in rewrites))
            await desk.rewrite(rewrites)
        case review.StageAll():
            await asyncio.to_thread(lambda: desk.repositories.for_staging(root).stage_all())
        case review.ListStaged():
            return await committing.staged_names(conversation)
        case review.DraftCommitMessage():
            return await committing.draft_message(conversation, workspace.models)
        case review.Commit(message):
            return await committing.commit(conversation, message)
        case languages.ListProblems(document):
            return None if (problems := await servers.problems(document)) is None else tuple(problems)
        case languages.FindPlaces(kind, document, line, column):
            return tuple(await servers.ask(document, kind, lambda q: getattr(q, kind)(line, column)))
        case languages.ListSymbols(document):
            return tuple(await servers.ask(document, "documentSymbol", lambda q: q.symbols()))
        case languages.GetHover(document, line, column):
            return await servers.ask(document, "hover", lambda q: q.hover(line, column))
        case languages.ListCompletions(document, line, column):
            return tuple(await servers.ask(document, "completion", lambda q: q.completions(line, column)))
        case _:
            raise UsageError(f"There is no request {type(request).__name__}.")
    return None
