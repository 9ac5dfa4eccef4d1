"""The DLL search rules of Windows, for a file that Python 3.8 or later loads.

The order is: the directory of that file, the executable's directory, the directories passed to
`os.add_dll_directory`, and System32. PATH is not searched. All names are lowercase.
"""

import re

from toolkit.binary.loaded_binary import MAX_SEARCH_DIRECTORIES, LoadedBinary

# API sets and KnownDLLs, which Windows loads from System32 without a search.
_KNOWN_DLL_PATTERN = re.compile(
    r"((api|ext)-ms-[\w-]+|kernel32|kernelbase|ntdll|user32|gdi32|gdiplus|advapi32|shell32|shlwapi"
    r"|shcore|ole32|oleaut32|combase|comctl32|comdlg32|rpcrt4|sechost|msvcrt|ucrtbase|ws2_32|psapi"
    r"|imm32|imagehlp|setupapi|normaliz|wldap32)\.dll"
)
# Found if the search fails: the other Windows DLLs, and those that CPython installs. CPython
# installs vcruntime140, and no other part of the Visual C++ Redistributable.
_SYSTEM_DLL_PATTERN = re.compile(
    r"(authz|avrt|bcrypt\w*|cabinet|cfgmgr32|credui|crypt\w+|d2d1|d3d\w+|dbgeng|dbghelp|dcomp|dnsapi"
    r"|directml|dsound|dwmapi|dwrite|dxcore|dxgi|dxva2|glu32|hid|icu(in|uc)?|iphlpapi|mf|mfplat"
    r"|mfreadwrite|mpr|mscoree|msi|msimg32|mswsock|ncrypt|netapi32|odbc32|oleacc|opengl32|pdh"
    r"|powrprof|propsys|secur32|tdh|urlmon|userenv|usp10|uxtheme|version|wer|wevtapi|winhttp|wininet"
    r"|winmm|wintrust|winusb|wsock32|wtsapi32"
    r"|python3\d*t?|vcruntime140(_1)?)\.dll|winspool\.drv"
)


class LoadedPe(LoadedBinary):
    @property
    def rpath(self) -> tuple[str, ...]:
        """The root binary's directories apply to the entire chain. A dependency adds none."""
        return tuple(dict.fromkeys(self.inherited))[:MAX_SEARCH_DIRECTORIES]

    def list_candidate_paths(self, name: str) -> tuple[str, ...]:
        if _KNOWN_DLL_PATTERN.fullmatch(name):
            return ()
        return tuple(f"{directory}/{name}" for directory in self.rpath)

    def is_system_library(self, name: str) -> bool:
        return bool(_KNOWN_DLL_PATTERN.fullmatch(name) or _SYSTEM_DLL_PATTERN.fullmatch(name))
