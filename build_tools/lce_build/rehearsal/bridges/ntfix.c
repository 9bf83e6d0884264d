// Stands between zig.exe and Wine's ntdll, for the four calls that Wine only half implements.
// Every other import is forwarded.
#include <windows.h>

typedef LONG Status;
typedef struct {
  ULONG_PTR status, information;
} StatusBlock;
typedef struct {
  ULONG length;
  HANDLE root;
} Attributes;  // The start of OBJECT_ATTRIBUTES.

static const Status kInvalidInfoClass = (Status)0xC0000003;
static const Status kLockConflict = (Status)0xC0000054;
static const Status kLockNotGranted = (Status)0xC0000055;
enum { kBasicInformation = 4, kBasicInformationBytes = 40, kDispositionEx = 64, kRenameEx = 65 };

Status NtClose(HANDLE);
Status NtDelayExecution(BOOLEAN, const LONGLONG*);
Status NtLockFile(HANDLE, HANDLE, void*, void*, StatusBlock*, void*, void*, void*, BOOLEAN,
                  BOOLEAN);
Status NtOpenFile(HANDLE*, ACCESS_MASK, Attributes*, StatusBlock*, ULONG, ULONG);
Status NtQueryAttributesFile(Attributes*, void*);
Status NtQueryInformationFile(HANDLE, StatusBlock*, void*, ULONG, int);
Status NtSetInformationFile(HANDLE, StatusBlock*, void*, ULONG, int);
Status NtUnlockFile(HANDLE, StatusBlock*, void*, void*, void*);

// Wine refuses a status block, and fails to wait for a lock that is held.
Status BridgedNtLockFile(HANDLE file, HANDLE event, void* routine, void* context,
                         StatusBlock* block, void* offset, void* length, void* key,
                         BOOLEAN fail_at_once, BOOLEAN exclusive) {
  const LONGLONG ten_milliseconds = -100000;
  for (;;) {
    Status status =
        NtLockFile(file, event, routine, context, NULL, offset, length, NULL, TRUE, exclusive);
    if (status == kLockConflict) status = kLockNotGranted;
    if (status != kLockNotGranted || fail_at_once) {
      *block = (StatusBlock){(ULONG)status, 0};
      return status;
    }
    NtDelayExecution(FALSE, &ten_milliseconds);
  }
}

Status BridgedNtUnlockFile(HANDLE file, StatusBlock* block, void* offset, void* length, void* key) {
  return NtUnlockFile(file, NULL, offset, length, NULL);
}

// Told what an old Windows would tell it, zig falls back on the classes that Wine has.
Status BridgedNtSetInformationFile(HANDLE file, StatusBlock* block, void* information, ULONG bytes,
                                   int kind) {
  if (kind == kDispositionEx || kind == kRenameEx) return kInvalidInfoClass;
  return NtSetInformationFile(file, block, information, bytes, kind);
}

// Wine fails for a path that is relative to a handle.
Status BridgedNtQueryAttributesFile(Attributes* attributes, void* information) {
  if (!attributes->root) return NtQueryAttributesFile(attributes, information);
  const ULONG sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
  HANDLE file;
  StatusBlock block;
  Status status = NtOpenFile(&file, FILE_READ_ATTRIBUTES, attributes, &block, sharing, 0);
  if (status) return status;
  status =
      NtQueryInformationFile(file, &block, information, kBasicInformationBytes, kBasicInformation);
  NtClose(file);
  return status;
}
