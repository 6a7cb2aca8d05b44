import os
import tempfile
from contextlib import AbstractContextManager

from runs import temporary_folders


def socket_folder() -> AbstractContextManager[str]:
    """A private folder with a short path: a socket's whole path holds only about 100 bytes."""
    usual = tempfile.gettempdir()
    is_open_to_all = os.stat(usual).st_mode & 0o001 and os.stat(os.path.dirname(usual)).st_mode & 0o001
    return temporary_folders.folder(usual if len(usual.encode()) < 50 and is_open_to_all else "/tmp")
