"""Python holds one lock for all threads while it asks a finder. To import there can deadlock with another thread."""

import _imp


class Released:
    """A block without that lock, however often this thread had taken it."""

    def __enter__(self) -> None:
        self._times = 0
        try:
            while True:
                _imp.release_lock()
                self._times += 1
        except RuntimeError:  # this thread does not hold it
            pass

    def __exit__(self, *error: object) -> None:
        for _ in range(self._times):
            _imp.acquire_lock()
