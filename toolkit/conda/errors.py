"""The exceptions that replace py-rattler's. This module does not import py-rattler."""

import errno
import os
import re
from pathlib import Path
from types import TracebackType

_WRITE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES, errno.EPERM)


class InvalidMetadataError(ValueError):
    """py-rattler rejected a version, match spec, record or index. The message is py-rattler's."""


class UnsatisfiableError(Exception):
    """No set of packages satisfies the match specs. The message is the solver's explanation."""


class _MetadataErrorTranslator:
    """Re-raises any exception in its block as `InvalidMetadataError`.

    This is a class because a generator-based context manager is slow in a loop over an index.
    """

    def __enter__(self) -> None:
        pass

    def __exit__(
        self, _type: object, error: BaseException | None, _traceback: TracebackType | None
    ) -> None:
        if isinstance(error, Exception):  # py-rattler's errors share no narrower base class
            raise InvalidMetadataError(str(error)) from error


translate_metadata_errors = _MetadataErrorTranslator()


def raise_if_write_error(error: Exception, directory: Path) -> None:
    """Raise `OSError` for `directory` if py-rattler's `error` reports a failed write.

    py-rattler exposes the errno only in the error's message.
    """
    match = re.search(r"\(os error (\d+)\)", str(error))
    if match and (error_number := int(match[1])) in _WRITE_ERRNOS:
        raise OSError(error_number, os.strerror(error_number), str(directory)) from None
