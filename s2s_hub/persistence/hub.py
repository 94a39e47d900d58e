"""Downloads models from the Hugging Face Hub, and gives the client timeouts and `UserError` messages."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import httpx2
from huggingface_hub import constants, errors, get_session, get_token, snapshot_download

from s2s_hub.errors import UserError, summarize_error

LOGIN_HINT = "Run `hf auth login`, or set HF_TOKEN"
_MAX_METADATA_TIMEOUT = 20
_MAX_TIMEOUT = 300
"""In seconds. It also keeps a huge HF_HUB_ETAG_TIMEOUT from overflowing the socket's timeout."""


def download_snapshot(
    repo_id: str, revision: str | None, patterns: Sequence[str], ignore_patterns: Sequence[str] = ()
) -> Path:
    """Return the cache directory of one commit, named by its hash. If the Hub is unreachable, use the cached files."""
    with wrap_hub_errors(repo_id, revision):
        return Path(
            snapshot_download(
                repo_id, revision=revision, allow_patterns=list(patterns), ignore_patterns=list(ignore_patterns)
            )
        )


@contextmanager
def wrap_hub_errors(repo_id: str, revision: str | None = None) -> Iterator[None]:
    """Inside the block, each request of the Hub client has a timeout, and its errors are raised as `UserError`."""
    request_hooks = get_session().event_hooks["request"]
    request_hooks.append(_set_timeouts)
    try:
        yield
    except errors.HFValidationError as error:
        raise UserError(f"{repo_id!r} is not a Hub id. Write it as owner/name, in letters, digits and -_.") from error
    except errors.LocalEntryNotFoundError as error:
        cause = _format_error(error.__cause__, repo_id, revision)
        raise UserError(f"{repo_id} is neither a directory nor in the cache. {cause}") from error
    except (errors.HfHubHTTPError, errors.OfflineModeIsEnabled, httpx2.TransportError) as error:
        raise UserError(_format_error(error, repo_id, revision)) from error
    finally:
        request_hooks.remove(_set_timeouts)


def _set_timeouts(request: httpx2.Request) -> None:
    """The client sends most requests with no timeout. A commit may take much longer than a metadata request."""
    is_read = request.method in ("GET", "HEAD")
    default = min(constants.HF_HUB_ETAG_TIMEOUT, _MAX_METADATA_TIMEOUT) if is_read else _MAX_TIMEOUT
    timeouts = request.extensions.get("timeout", {})
    request.extensions["timeout"] = {
        phase: min(timeouts.get(phase) or default, _MAX_TIMEOUT) for phase in ("connect", "read", "write", "pool")
    }


def _format_error(error: BaseException | None, repo_id: str, revision: str | None) -> str:
    match error:
        case errors.RevisionNotFoundError():
            return f"{repo_id} has no branch, tag or commit {revision!r}."
        case errors.GatedRepoError():
            return f"{repo_id} is gated. Ask for access on its page. {LOGIN_HINT}."
        case errors.RepositoryNotFoundError():
            no_token = f"it is private and you have no token. {LOGIN_HINT}"
            cause = "your token has no access to it" if get_token() else no_token
            return f"{repo_id} is neither a directory nor on the Hub, or {cause}."
        case errors.HfHubHTTPError():
            return _format_http_error(error, repo_id)
        case errors.OfflineModeIsEnabled():
            return "The Hub cannot be reached while HF_HUB_OFFLINE is set."
    return f"The Hub cannot be reached{f' ({summarize_error(error)})' if error else ''}. Check the connection."


def _format_http_error(error: errors.HfHubHTTPError, repo_id: str) -> str:
    """Each message quotes the server's own, since one status code has several causes."""
    status = error.response.status_code
    server_message = " ".join((error.server_message or error.response.reason_phrase).split()).rstrip(".")
    detail = f"(HTTP {status}: {server_message})"
    if status == 401:
        return f"The Hub does not accept your token. {LOGIN_HINT}."
    if status == 429:
        return f"You have reached the Hub's rate limit {detail}. Try again in a few minutes."
    if isinstance(error, errors.StorageLimitError) or (status == 403 and "storage" in server_message.lower()):
        return f"The account of {repo_id} has reached its storage quota {detail}. Free some space, or upgrade its plan."
    if isinstance(error, errors.EgressLimitError):
        return f"Your account has reached its download allowance {detail}."
    if status == 402:
        return f"The Hub requires a paid plan for {repo_id} {detail}."
    if status == 403 and not isinstance(error, errors.DisabledRepoError):
        return f"Your token has no access to {repo_id} {detail}. Pushing takes a write token and a repository of yours."
    return f"The Hub refused {repo_id} {detail}."
