"""Export of the stored conversations as a dialogue log."""

from pathlib import Path

import dlx
from dlx_serve.store import Store


def export_dialogues(store: Store, path: Path) -> int:
    """Write each dialogue that has a turn, and return their number.

    Args:
        store: the conversations.
        path: the file to create, for its owner only. It is deleted after an error.
    """
    try:
        path.touch(mode=0o600, exist_ok=False)
    except FileExistsError as error:
        raise dlx.InputError(f"{path} already exists. Delete it, or give another FILE.") from error
    except OSError as error:
        raise dlx.InputError(
            f"cannot write {path}: {error.strerror}. Give another FILE."
        ) from error
    count = 0
    try:
        with path.open("wb") as file:
            for dialogue in store.iter_dialogues():
                if logged := dialogue.to_logged_dialogue():
                    file.write(logged.format_line())
                    count += 1
    except BaseException:
        path.unlink()
        raise
    return count
