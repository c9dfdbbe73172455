"""Asks the API which workspace the follower's key belongs to: at the start, and while it does not match."""

import asyncio
from collections.abc import Callable, Collection
from dataclasses import replace

from dashboard.actions.remote import gateway
from dashboard.follower.context import Context
from dashboard.runtime.tasks import describe_failure, keep_trying
from dashboard.store.sync import workspace
from dashboard.trace.workspace import KeyCheck, KeyWorkspace, Mismatch
from dashboard.upstream.budget import Priority
from dashboard.upstream.errors import ApiError
from dashboard.upstream.routes.workspace import identify

_BUDGET_SHARE = 0.25
_MIN_INTERVAL_SECONDS = 2


class WorkspaceCheck:
    def __init__(self, context: Context, on_change: Callable[[], None]) -> None:
        self.seen: KeyWorkspace | None = None
        self.problem = ""
        """Why the API could not be asked."""
        self._context = context
        self._client = context.api.client
        self._on_change = on_change
        self._not_passed = asyncio.Event()
        self._not_passed.set()
        self._client.on_other_workspace = self._see_other_workspace

    def record(self, judged: KeyWorkspace | None, check: KeyCheck, stored_id: str) -> None:
        """Takes the result of comparing `judged`, an earlier value of `seen`, with the database."""
        self._client.workspace_id = stored_id
        if judged is None or judged != self.seen:
            return
        if check is KeyCheck.PASSED:
            # The sessions that we store from now on are this workspace's.
            self.seen = replace(judged, lacks_stored_sessions=False)
            self._not_passed.clear()
            gateway.mark_key_checked(self._client)
        else:
            self._not_passed.set()

    async def require_same_workspace(self, listed: Collection[str]) -> None:
        """Call it before storing a list: a server with no workspace header may have been replaced since the check.

        Raises `ApiError` if all stored sessions have vanished. If there was only one, that is an ordinary deletion.
        """
        run = self._context.database.run
        if self._client.last_workspace_id:
            return
        if await run(workspace.is_any_stored, listed) or not await run(workspace.has_several_sessions):
            return
        if (seen := await self._identify()).lacks_stored_sessions:
            self.seen = seen
            self._on_change()
            raise ApiError(Mismatch(KeyCheck.SESSIONS_MISSING, self._client.workspace_id, seen.id).cause)

    async def run(self) -> None:
        while await self._not_passed.wait():
            await keep_trying(self._check, "Checking the key's workspace", max_pause=5, on_failure=self._note_problem)

    async def _check(self) -> None:
        budget = self._context.budget
        reads_before = budget.spent
        seen = await self._identify()
        if self._not_passed.is_set():  # Otherwise an admin has adopted the workspace meanwhile.
            self.seen = seen
        self.problem = ""
        self._on_change()
        await asyncio.sleep(budget.interval(budget.spent - reads_before, _BUDGET_SHARE, _MIN_INTERVAL_SECONDS))

    def _note_problem(self, error: BaseException, tries: int) -> None:
        # One dropped request is not worth a banner, since the next try usually works.
        if tries > 1 or (isinstance(error, ApiError) and error.status is not None):
            self.problem = describe_failure(error)
            self._on_change()

    async def _identify(self) -> KeyWorkspace:
        run = self._context.database.run
        stored = await run(workspace.stored)
        return await identify(
            self._client, lambda: Priority.POLL, stored, lambda ids: run(workspace.is_any_stored, ids)
        )

    def _see_other_workspace(self, workspace_id: str) -> None:
        self.seen = KeyWorkspace(workspace_id)
        self._on_change()
