"""The DLLs that every supported Windows has, besides its API sets."""

SYSTEM_DLLS = """
advapi32 authz avrt bcrypt bcryptprimitives bluetoothapis cabinet cfgmgr32 combase comctl32
comdlg32 credui crypt32 d2d1 d3d11 d3d12 d3d9 d3dcompiler_47 dbghelp dcomp dnsapi dsound dwmapi
dwrite dxcore dxgi dxva2 evr gdi32 gdiplus glu32 hid imagehlp imm32 iphlpapi kernel32 kernelbase
mf mfplat mfreadwrite mpr msi msimg32 msvcrt mswsock ncrypt netapi32 normaliz ntdll odbc32 ole32
oleacc oleaut32 opengl32 pdh powrprof propsys psapi rpcrt4 runtimeobject sechost secur32 setupapi
shcore shell32 shlwapi sspicli tdh ucrtbase uiautomationcore urlmon user32 userenv usp10 uxtheme
version wevtapi windowscodecs winhttp wininet winmm winscard wintrust winusb wlanapi wldap32
ws2_32 wsock32 wtsapi32
""".split()  # noqa: SIM905
