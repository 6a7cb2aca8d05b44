"""What stands in the place of a value that could not be saved."""

from __future__ import annotations

from typing import Any, NoReturn

HIDDEN_TYPE, HIDDEN_TEXT = "hidden value", "[hidden]"  # for what a recorded program left out on purpose


class LostValueError(RuntimeError):
    pass


class Lost:
    """Stands for a value that could not be saved.

    Raises on every use, so that nothing computes with a value that is not there.
    """

    __slots__ = ("lost_type",)

    def __init__(self, lost_type: str) -> None:
        self.lost_type = lost_type

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        if self.lost_type == HIDDEN_TYPE:
            raise LostValueError("This value was hidden from the recording. Give it a value in the fork.")
        raise LostValueError(f"This {self.lost_type} could not be restored from the checkpoint. Create it again.")

    __bool__ = __call__ = __contains__ = __enter__ = __exit__ = __getitem__ = __setitem__ = _refuse
    __aenter__ = __aexit__ = __aiter__ = __await__ = __iter__ = __len__ = __next__ = _refuse

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        self._refuse()

    def __reduce__(self) -> tuple[type[Lost], tuple[str]]:
        return Lost, (self.lost_type,)

    def __repr__(self) -> str:
        return f"<lost {self.lost_type}>"
